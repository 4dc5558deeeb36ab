package inflate

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

var errWindow = errors.New("the dictionary is over the limit of 128 MiB")

// NewXZ reads an xz stream. The library allocates whatever dictionary a block
// asks for, so the first block's header is checked beforehand.
func NewXZ(stored *bufio.Reader) (io.Reader, error) {
	const streamHeader, lzma2Filter = 12, "\x21\x01"
	head, _ := stored.Peek(min(stored.Size(), 64)) // NewReader reports a short stream
	if len(head) > streamHeader {
		block := head[streamHeader:]
		block = block[:min(len(block), 4*int(block[0]))]
		if at := bytes.LastIndex(block, []byte(lzma2Filter)); at >= 0 && at+2 < len(block) {
			if size, err := lzma.DecodeDictCap(block[at+2]); err == nil && size > MaxWindow {
				return nil, errWindow
			}
		}
	}
	return xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(stored)
}
