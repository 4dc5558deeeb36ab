package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/undeflate"
	"github.com/cached/cached/textencode/internal/inflate"
)

// An inflater keeps its buffer and decoders from block to block.
type inflater struct {
	codec    codec
	plain    bytes.Buffer
	flate    *undeflate.Reader
	buffered *bufio.Reader
	zstd     *zstd.Decoder
}

type codec func(in *inflater, stored []byte) ([]byte, error)

var errTooLarge = fault.New(fault.TooLarge, "it inflates past the limit of 128 MiB")

var codecs = map[string]codec{
	"null":      func(_ *inflater, stored []byte) ([]byte, error) { return stored, nil },
	"deflate":   (*inflater).deflate,
	"snappy":    (*inflater).snappy,
	"zstandard": (*inflater).zstandard,
	"bzip2": func(in *inflater, stored []byte) ([]byte, error) {
		return in.drain(bzip2.NewReader(bytes.NewReader(stored)), nil)
	},
	"xz": func(in *inflater, stored []byte) ([]byte, error) {
		return in.drain(inflate.NewXZ(bufio.NewReader(bytes.NewReader(stored))))
	},
}

// inflate returns a block's data, which is valid until the next call.
func (in *inflater) inflate(stored []byte) ([]byte, error) {
	in.plain.Reset()
	data, err := in.codec(in, stored)
	if err != nil && !fault.Is(err, fault.TooLarge) {
		return nil, fault.New(fault.BadData, "it is corrupt: %v", err)
	}
	return data, err
}

func (in *inflater) close() {
	if in.zstd != nil {
		in.zstd.Close()
	}
}

func (in *inflater) drain(plain io.Reader, err error) ([]byte, error) {
	if err == nil {
		_, err = in.plain.ReadFrom(io.LimitReader(plain, MaxBlock+1))
	}
	if in.plain.Len() > MaxBlock {
		return nil, errTooLarge
	}
	return in.plain.Bytes(), err
}

func (in *inflater) deflate(stored []byte) ([]byte, error) {
	if in.flate == nil {
		in.flate, in.buffered = new(undeflate.Reader), bufio.NewReaderSize(nil, 32<<10)
	}
	in.buffered.Reset(bytes.NewReader(stored))
	in.flate.Reset(in.buffered)
	return in.drain(in.flate, nil)
}

func (in *inflater) zstandard(stored []byte) (data []byte, err error) {
	if in.zstd == nil {
		if in.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(inflate.MaxWindow)); err != nil {
			return nil, err
		}
	}
	return in.drain(in.zstd, in.zstd.Reset(bytes.NewReader(stored)))
}

func (in *inflater) snappy(stored []byte) ([]byte, error) {
	end := max(len(stored)-crc32.Size, 0)
	size, err := snappy.DecodedLen(stored[:end])
	if err != nil {
		return nil, err
	}
	if size > MaxBlock {
		return nil, errTooLarge
	}
	in.plain.Grow(size)
	data, err := snappy.Decode(in.plain.AvailableBuffer()[:size], stored[:end])
	if err == nil && crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(stored[end:]) {
		err = errors.New("its checksum is wrong")
	}
	return data, err
}
