package azuresim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// issue makes a new CA and has it sign leaf. All results are PEM.
func issue(leaf *x509.Certificate) (ca, certificate, key []byte, err error) {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("making a CA key: %w", err)
	}
	leafKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("making a key: %w", err)
	}
	since := time.Now().Add(-time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ca"}, NotBefore: since, NotAfter: since.AddDate(30, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	leaf.NotBefore, leaf.NotAfter, leaf.KeyUsage = since, since.AddDate(2, 0, 0), x509.KeyUsageDigitalSignature
	if ca, err = x509.CreateCertificate(rand.Reader, authority, authority, caKey.Public(), caKey); err != nil {
		return nil, nil, nil, fmt.Errorf("signing a CA: %w", err)
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, leaf, authority, leafKey.Public(), caKey); err != nil {
		return nil, nil, nil, fmt.Errorf("signing a certificate: %w", err)
	}
	if key, err = x509.MarshalPKCS8PrivateKey(leafKey); err != nil {
		return nil, nil, nil, fmt.Errorf("encoding a key: %w", err)
	}
	encode := func(typ string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: typ, Bytes: der}) }
	return encode("CERTIFICATE", ca), encode("CERTIFICATE", certificate), encode("PRIVATE KEY", key), nil
}

func servingCertificate() ([]byte, tls.Certificate, error) {
	ca, certificate, key, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "azuresim"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
	if err != nil {
		return nil, tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	return ca, pair, err
}

// deadEndAccess is for a cluster with no API server. The server it names does not hold a certificate from this CA, so a
// client fails at once, without leaving the machine.
func deadEndAccess(server string) (Access, error) {
	ca, certificate, key, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "masterclient", Organization: []string{"system:masters"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return Access{Server: server, CA: ca, ClientCert: certificate, ClientKey: key, Token: rand.Text()}, err
}
