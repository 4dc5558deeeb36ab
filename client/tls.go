package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// WithCAFile trusts only the authorities in this PEM file, instead of the file
// that CACHED_TLS_CA names or, without one, the system's.
func WithCAFile(path string) Option { return func(s *settings) { s.caFile = path } }

func newTLSConfig(caFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return config, nil
	}
	text, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA file: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", caFile)
	}
	return config, nil
}
