package serve

import (
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/tenon/tenon/serve/internal/access"
)

// readSecrets reads the API keys and the certificate. What fails to load stays as it was.
func (s *Server) readSecrets() error {
	var keysErr, certificateErr error
	if name := s.config.APIKeyFile; name != "" {
		var keys access.Keys
		keys, keysErr = access.ReadKeys(name)
		if keysErr == nil {
			s.keys.Store(&keys)
		}
	}
	if s.config.TLSCertFile != "" {
		var certificate *tls.Certificate
		certificate, certificateErr = access.ReadCertificate(s.config.TLSCertFile, s.config.TLSKeyFile)
		if certificateErr == nil {
			s.certificate.Store(certificate)
		}
	}
	return errors.Join(keysErr, certificateErr)
}

// checkKey refuses a request that lacks a key, if the server has keys.
func (s *Server) checkKey(r *http.Request) error {
	keys, given := s.keys.Load(), r.Header.Get("Authorization")
	switch {
	case keys == nil || keys.Admit(given):
		return nil
	case given == "":
		return refuse(http.StatusUnauthorized, `the request has no API key, want the header "Authorization: Bearer KEY"`)
	}
	return refuse(http.StatusUnauthorized, `the API key is wrong, or its header is not "Authorization: Bearer KEY"`)
}
