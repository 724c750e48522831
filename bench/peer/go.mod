module github.com/tenon/tenon/bench/peer

go 1.26.0

replace github.com/tenon/tenon => ../..

require (
	github.com/google/go-cmp v0.7.0
	github.com/tenon/tenon v0.0.0-00010101000000-000000000000
	github.com/spf13/cobra v1.10.2
	github.com/yalue/onnxruntime_go v1.38.0
)

require (
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/spf13/pflag v1.0.9 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.49.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)
