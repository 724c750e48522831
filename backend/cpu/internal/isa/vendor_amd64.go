//go:build !purego

package isa

// vendor returns the first four letters of the maker's name, from CPUID.
func vendor() uint32

func isAMD() bool {
	const auth = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24 // of "AuthenticAMD"
	return vendor() == auth
}
