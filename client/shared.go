package client

import "github.com/cached/cached/internal/address"

func newSharedTransport(where address.Address, s settings) transport {
	return newHTTPTransport(where, s)
}
