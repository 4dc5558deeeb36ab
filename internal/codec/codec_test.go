package codec

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/recipe"
)

var (
	first  = bytes.Repeat([]byte("the first half, "), 500)
	second = bytes.Repeat([]byte("and then the rest. "), 300)
	whole  = slices.Concat(first, second)
)

func compressed(t *testing.T, id recipe.Codec, data []byte) []byte {
	t.Helper()
	c, err := compress.GetCodec(compress.Compression(id))
	if err != nil {
		t.Fatal(err)
	}
	return c.Encode(make([]byte, c.CompressBound(int64(len(data)))), data)
}

func sized(size int, data ...[]byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), slices.Concat(data...)...)
}

func TestDecompressFillsExactlyOrFails(t *testing.T) {
	block := func(data []byte) []byte {
		packed := compressed(t, recipe.LZ4Raw, data)
		return sized(len(packed), packed)
	}
	halves := func(id recipe.Codec) []byte {
		return slices.Concat(compressed(t, id, first), compressed(t, id, second))
	}
	for name, c := range map[string]struct {
		id  recipe.Codec
		src []byte
	}{
		"none":          {recipe.Uncompressed, whole},
		"snappy":        {recipe.Snappy, compressed(t, recipe.Snappy, whole)},
		"gzip members":  {recipe.Gzip, halves(recipe.Gzip)},
		"zstd frames":   {recipe.Zstd, halves(recipe.Zstd)},
		"brotli":        {recipe.Brotli, compressed(t, recipe.Brotli, whole)},
		"raw LZ4":       {recipe.LZ4Raw, compressed(t, recipe.LZ4Raw, whole)},
		"unframed LZ4":  {recipe.LZ4, compressed(t, recipe.LZ4Raw, whole)},
		"Hadoop frames": {recipe.LZ4, slices.Concat(sized(len(first), block(first)), sized(len(second), block(second)))},
		"Hadoop blocks": {recipe.LZ4, sized(len(whole), block(first), block(second))},
	} {
		t.Run(name, func(t *testing.T) {
			for _, wrong := range []struct{ size, cut int }{{-1, 0}, {1, 0}, {0, 1}, {0, len(c.src) / 2}, {0, len(c.src)}} {
				err := Decompress(c.id, make([]byte, len(whole)+wrong.size), c.src[:len(c.src)-wrong.cut])
				if !fault.Is(err, fault.BadData) {
					t.Errorf("%+v: got %v, want bad data", wrong, err)
				}
			}
			// After the failures, to show that they spoil no pooled state.
			const tail = 100
			dst := make([]byte, len(whole)+Slack+tail)
			if err := Decompress(c.id, dst[:len(whole)], c.src); err != nil || !bytes.HasPrefix(dst, whole) {
				t.Errorf("wrong bytes; error %v", err)
			}
			if !bytes.HasSuffix(dst, make([]byte, tail)) {
				t.Error("wrote past the slack")
			}
			if err := Decompress(c.id, nil, nil); err != nil {
				t.Errorf("empty page: %v", err)
			}
		})
	}
}

func TestCheckAllowsTheBestRatios(t *testing.T) {
	zeros := make([]byte, 2<<20)
	for _, id := range []recipe.Codec{recipe.Snappy, recipe.Gzip, recipe.Brotli, recipe.Zstd, recipe.LZ4Raw} {
		if err := Check(id, len(compressed(t, id, zeros)), len(zeros)); err != nil {
			t.Error(err)
		}
		if err := Check(id, 20, 1<<30); !fault.Is(err, fault.BadData) {
			t.Errorf("codec %d may make 1 GiB of 20 bytes: %v", id, err)
		}
	}
	for _, id := range []recipe.Codec{recipe.LZO, -1, 8} {
		if err := Check(id, 1, 1); !fault.Is(err, fault.Unsupported) {
			t.Errorf("codec %d: got %v, want unsupported", id, err)
		}
	}
}
