package store

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/aws/smithy-go/encoding/httpbinding"

	"github.com/cached/cached/internal/fault"
)

const maxErrorBytes = 16 << 10

// s3Backend reads s3:// URIs.
type s3Backend struct {
	ranged
	config Config

	mu     sync.Mutex
	loaded *account
}

func newS3Backend(config Config, network *network) *s3Backend {
	b := &s3Backend{config: config}
	b.ranged = ranged{network, func(ctx context.Context, uri string, header http.Header) (call, error) {
		account, err := b.account(ctx)
		if err != nil {
			return call{}, err
		}
		return account.objectCall(kindGet, uri, header)
	}}
	return b
}

func (b *s3Backend) account(ctx context.Context) (_ *account, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loaded == nil {
		b.loaded, err = loadAccount(ctx, b.config)
	}
	return b.loaded, err
}

func (b *s3Backend) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loaded != nil {
		b.loaded.client.CloseIdleConnections()
	}
}

func (b *s3Backend) stat(ctx context.Context, uri string) (obj Object, header http.Header, err error) {
	account, err := b.account(ctx)
	if err != nil {
		return Object{}, nil, err
	}
	c, err := account.objectCall(kindHead, uri, nil)
	if err != nil {
		return Object{}, nil, err
	}
	err = b.network.fetch(ctx, c, func(response *http.Response) (err error) {
		header = response.Header
		obj, err = objectOfReply(uri, account.origin, response.ContentLength, header)
		return err
	})
	return obj, header, err
}

func (a *account) objectCall(kind requestKind, uri string, header http.Header) (call, error) {
	_, key := splitS3(uri)
	if key == "" {
		return call{}, fault.New(fault.NotFound, "%s is a bucket, not a file", uri)
	}
	return a.call(kind, uri, "/"+httpbinding.EscapePath(key, false), header), nil
}

func (a *account) listCall(uri string, query url.Values) call {
	return a.call(kindList, uri, "/?"+strings.ReplaceAll(query.Encode(), "+", "%20"), nil)
}

// call makes a request for target, an escaped path and query within uri's bucket.
func (a *account) call(kind requestKind, uri, target string, header http.Header) call {
	bucket, _ := splitS3(uri)
	var route bucketRoute // of the latest attempt
	return call{
		kind: kind, uri: uri, client: a.client,
		prepare: func(ctx context.Context) (_ *http.Request, err error) {
			if route, err = a.routeTo(ctx, bucket); err != nil {
				return nil, err
			}
			request, err := newRequest(ctx, kind, route.address+target, header)
			if err != nil {
				return nil, err
			}
			return request, a.sign(ctx, request, route.region)
		},
		refused: func(response *http.Response) error { return a.refused(uri, route.region, response) },
	}
}

// refused reads S3's account of a failure, and puts right what it can.
func (a *account) refused(uri, regionUsed string, response *http.Response) error {
	var reason struct{ Code, Message, Region string }
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	var detail string
	if xml.Unmarshal(body, &reason) == nil && reason.Code != "" {
		detail = fmt.Sprintf(" (%.60s: %.300q)", reason.Code, reason.Message)
	}
	if why := a.whyAnonymous(); why != nil && response.StatusCode == http.StatusForbidden {
		detail += fmt.Sprintf("; the request was unsigned because no AWS credentials were found: %v", why)
	}
	err := refusalError(uri, response, detail)

	region := cmp.Or(response.Header.Get("X-Amz-Bucket-Region"), reason.Region, regionUsed)
	misdirected := refusedWith(err, http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusBadRequest)
	switch {
	case misdirected && region != regionUsed:
		bucket, _ := splitS3(uri)
		if _, err := a.place(response.Request.Context(), bucket, region); err != nil {
			return err
		}
	case reason.Code == "ExpiredToken", reason.Code == "TokenRefreshRequired":
		a.expireCredentials()
	case reason.Code != "RequestTimeout":
		return err
	}
	return &transient{error: err}
}
