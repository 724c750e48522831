module github.com/tenon/tenon/examples

go 1.26.0

require github.com/tenon/tenon v0.0.0

require (
	github.com/dlclark/regexp2/v2 v2.18.0 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/image v0.49.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/tenon/tenon => ../
