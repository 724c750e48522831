package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon/tensor"
)

// chooseRivals returns the runtimes that --against names, or by default all that suit the precision and are installed.
func (s settings) chooseRivals(against []string) (rivals []string, err error) {
	bfloat16 := s.Precision == tensor.BFloat16
	if len(against) == 0 {
		if !bfloat16 {
			against = append(against, "ort")
		}
		if _, err := os.Stat(s.OpenVINO); err == nil || bfloat16 {
			against = append(against, "openvino")
		}
	}
	for _, word := range against {
		name, known := map[string]string{"ort": runtimeORT, "openvino": runtimeOpenVINO}[word]
		switch {
		case !known:
			return nil, fmt.Errorf("--against has %q, want ort or openvino", word)
		case bfloat16 && name == runtimeORT:
			return nil, fmt.Errorf("the precision is %v, which ONNX Runtime lacks; want --against openvino", s.Precision)
		case !slices.Contains(rivals, name):
			rivals = append(rivals, name)
		}
	}
	return rivals, nil
}

// versions asks a worker for each rival's version, since their libraries may need different C++ runtimes.
func (s settings) versions(rivals []string) (string, error) {
	var list []string
	for _, name := range rivals {
		cmd, err := job{Settings: s, Runtime: name}.command()
		if err != nil {
			return "", err
		}
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		answer := strings.TrimSpace(string(out))
		if err != nil {
			flag := map[string]string{runtimeORT: "--library", runtimeOpenVINO: "--openvino"}[name]
			return "", fmt.Errorf("%s (%w)\nname %s's shared library with %s", answer, err, name, flag)
		}
		list = append(list, name+" "+answer)
	}
	return strings.Join(list, ", "), nil
}
