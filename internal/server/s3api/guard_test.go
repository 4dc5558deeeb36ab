package s3api

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

func TestWebPagesOfOtherOriginsAreRefused(t *testing.T) {
	r := newRig(t, "", 0)
	r.put("t/a", "data")
	for _, header := range []string{"Origin: http://other.test", "Origin: null", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Host: rebound.test"} {
		r.want(403, "AccessDenied", get, header)
	}
	for _, header := range []string{"Origin: " + r.url, "Sec-Fetch-Site: none", "Host: localhost:1", "Host: [::1]:1", "Host: cache.test"} {
		if a := r.want(200, "data", get, header); a.header.Get("Content-Security-Policy") != "sandbox" {
			t.Error("a stored page could run as the endpoint")
		}
	}
}

func TestSignatures(t *testing.T) {
	r := newRig(t, "token", 0)
	r.put("t/a+b", "data")
	const line = "GET /lake/t/a%2Bb?x-id=Get%20Object"
	type signing struct {
		secret string
		age    time.Duration
		// expires makes it a presigned URL.
		expires string
		alter   func(*http.Request)
	}
	for name, c := range map[string]struct {
		signing
		want string
	}{
		"right":               {signing{secret: "token"}, "data"},
		"path sent unescaped": {signing{secret: "token", alter: func(r *http.Request) { r.URL.RawPath = "" }}, "data"},
		"an unsigned header":  {signing{secret: "token", alter: func(r *http.Request) { r.Header.Set("Via", "proxy") }}, "data"},
		"wrong secret":        {signing{secret: "other"}, "SignatureDoesNotMatch"},
		"another key":         {signing{secret: "token", alter: func(r *http.Request) { r.URL.Path += "c" }}, "SignatureDoesNotMatch"},
		"another query":       {signing{secret: "token", alter: func(r *http.Request) { r.URL.RawQuery += "&a" }}, "SignatureDoesNotMatch"},
		"another range":       {signing{secret: "token", alter: func(r *http.Request) { r.Header.Set("Range", "bytes=1-") }}, "SignatureDoesNotMatch"},
		"another host":        {signing{secret: "token", alter: func(r *http.Request) { r.Host = "localhost" }}, "SignatureDoesNotMatch"},
		"another method":      {signing{secret: "token", alter: func(r *http.Request) { r.Method = "PUT" }}, "SignatureDoesNotMatch"},
		"no date":             {signing{secret: "token", alter: func(r *http.Request) { r.Header.Del("X-Amz-Date") }}, "AuthorizationHeaderMalformed"},
		"unsigned":            {signing{secret: "token", alter: func(r *http.Request) { r.Header.Del("Authorization") }}, "AccessDenied"},
		"an empty signature": {signing{secret: "token", alter: func(r *http.Request) {
			before, _, _ := strings.Cut(r.Header.Get("Authorization"), ", Signature")
			r.Header.Set("Authorization", before)
		}}, "SignatureDoesNotMatch"},
		"old":                 {signing{secret: "token", age: time.Hour}, "RequestTimeTooSkewed"},
		"early":               {signing{secret: "token", age: -time.Hour}, "RequestTimeTooSkewed"},
		"presigned":           {signing{secret: "token", age: time.Hour, expires: "7200"}, "data"},
		"presigned, wrong":    {signing{secret: "other", expires: "60"}, "SignatureDoesNotMatch"},
		"presigned, expired":  {signing{secret: "token", age: time.Hour, expires: "60"}, "AccessDenied"},
		"presigned, for ever": {signing{secret: "token", expires: "999999999"}, "AuthorizationQueryParametersError"},
	} {
		// A signer would go on using the first secret that it saw with a key.
		signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
		keys, when := aws.Credentials{AccessKeyID: "any", SecretAccessKey: c.secret, SessionToken: "session"}, time.Now().Add(-c.age)
		request := r.request(line, "Range: bytes=0-", "Host: any.test")
		if c.expires == "" {
			must(0, signer.SignHTTP(t.Context(), keys, request, emptyBodyHash, "s3", "eu-west-3", when))
		} else {
			link, _, err := signer.PresignHTTP(t.Context(), keys, r.request(line+"&X-Amz-Expires="+c.expires), "UNSIGNED-PAYLOAD", "s3", "auto", when)
			request = must(http.NewRequest(http.MethodGet, must(link, err), nil))
		}
		if c.alter != nil {
			c.alter(request)
		}
		if a := r.send(request); a.body != c.want {
			t.Errorf("%s: got %d %q, want %q", name, a.status, a.body, c.want)
		}
	}
	for _, line := range []string{"GET /", "GET /lake", "GET /lake?location"} {
		r.want(403, "AccessDenied", line)
	}
}
