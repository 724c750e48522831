//go:build !linux

package tenonbeam_test

import "errors"

func enterNamespace() error { return errors.New("only Linux has network namespaces") }
