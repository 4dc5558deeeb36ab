package decode

import (
	"cmp"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/cached/cached/internal/bitpack"
	"github.com/cached/cached/internal/fault"
	"github.com/cached/cached/internal/mem"
	"github.com/cached/cached/internal/recipe"
)

// A Cursor gives the rows of Column a few at a time. If the column is
// resumable it holds one page and the dictionary; if not, all of the rows.
type Cursor struct {
	*job
	// given counts rows, and givenBytes the data behind their offsets.
	given, givenBytes int
	whole             arrow.Array

	chunk *chunk
	pages pageWalk
	// dictionary is the body of the dictionary page, if there is one.
	dictionary []byte
	entries    int
	// dictionaryAt is the dictionary page's place in the file, or 0.
	dictionaryAt int64

	page page
	// left counts the page's rows that have not been given, present those of
	// them that are not null, and body holds their values.
	left, present int
	body          []byte
	// valid is the page's validity, if it has a null.
	valid []byte

	dictionaryScratch, pageScratch buffer
}

// Resumable reports whether, going by the footer, a Cursor can stop inside a page.
func Resumable(column *recipe.Column, chunks []recipe.Chunk) bool {
	if column.Root.Kind != recipe.KindLeaf {
		return false
	}
	leaf := &column.Leaves[column.Root.Leaf]
	return !chunks[column.Root.Leaf].Transformed && leaf.Physical != recipe.Boolean && layoutOf(leaf.Type) != nullLayout
}

// NewCursor takes the arguments of Column. data must last until the last row is taken.
func NewCursor(column *recipe.Column, chunks []recipe.Chunk, data [][]byte, rows int64, scratch mem.Allocator) (c *Cursor, err error) {
	defer blame(column, &err)
	defer fault.Recover(&err)
	c = &Cursor{dictionaryScratch: buffer{alloc: scratch}, pageScratch: buffer{alloc: scratch}}
	if c.job, err = newJob(column, chunks, data, rows, scratch); err != nil {
		return nil, err
	}
	if rows > 0 && Resumable(column, chunks) {
		if c.chunk, err = c.open(column.Root.Leaf, nil); err != nil {
			return nil, err
		}
		// What is too large for Column must be refused here too.
		largest := max(rows*slotBytes(column.Root.Type), int64(c.chunk.literalBytes))
		if !c.chunk.transformed && largest < mem.MaxAlloc {
			c.pages = c.chunk.walk()
			return c, c.turnPage()
		}
	}
	c.whole, err = c.decode(nil)
	return c, err
}

// Next returns the next count rows. They live as long as both alloc and the
// cursor's scratch. After an error the cursor is of no more use.
func (c *Cursor) Next(count int, alloc mem.Allocator) (result arrow.Array, err error) {
	defer blame(c.column, &err)
	defer fault.Recover(&err)
	first := c.given
	if c.given += count; count <= 0 || c.given > c.rows {
		return nil, fault.New(fault.Internal, "%d rows were asked for after %d of %d", count, first, c.rows)
	}
	if c.whole != nil {
		return array.NewSlice(c.whole, int64(first), int64(c.given)), nil
	}
	part := *c.chunk
	part.values = count
	// With some to spare, since a buffer that grows is copied.
	part.literalBytes = int(float64(part.literalBytes) * min(1, 1.05*float64(count)/float64(c.rows)))
	presence, err := newFlatLevels(&part, alloc)
	if err != nil {
		return nil, err
	}
	values, err := newSink(&part, alloc)
	if err != nil {
		return nil, err
	}
	// The first part checks the dictionary even if no page uses it, as Column does.
	if c.dictionary != nil && (first == 0 || first < part.indexedRows || layoutOf(part.leaf.Type) == dictionaryLayout) {
		if err := values.setDictionary(c.dictionary, c.entries); err != nil {
			return nil, atOffset(c.dictionaryAt, err)
		}
	}
	if err := c.fill(presence, values, count); err != nil {
		return nil, err
	}
	decoded, err := finishLeaf(c.column.Root.Type, values, presence.validity(count, alloc), true)
	if err != nil {
		return nil, err
	}
	if offsets, ok := values.(*offsetsSink); ok {
		c.givenBytes += len(offsets.out.data.bytes)
		if err := mem.CheckSize(c.givenBytes); err != nil {
			return nil, err
		}
	}
	if c.given == c.rows {
		c.dictionaryScratch.free()
		c.pageScratch.free()
		c.dropValidity()
	}
	return array.MakeFromData(decoded), nil
}

func (c *Cursor) fill(presence *flatLevels, values sink, count int) error {
	for count > 0 {
		if c.left == 0 {
			if err := c.turnPage(); err != nil {
				return err
			}
		}
		rows := min(count, c.left)
		if err := c.takeValues(values, c.takeLevels(presence, rows)); err != nil {
			return atOffset(c.page.offset, err)
		}
		count -= rows
	}
	return nil
}

// turnPage moves to the next data page, which open has shown to be there.
func (c *Cursor) turnPage() error {
	for c.left == 0 {
		p, found, err := c.pages.next()
		if !found {
			return cmp.Or(err, errShortValues)
		}
		if err := c.load(p); err != nil {
			return atOffset(p.offset, err)
		}
	}
	return nil
}

func (c *Cursor) load(p page) (err error) {
	if p.kind == dictionaryPage {
		c.dictionaryAt, c.entries = p.offset, p.values
		c.dictionary, err = p.decompress(nil, &c.dictionaryScratch)
		return err
	}
	if c.body, err = p.decompress(nil, &c.pageScratch); err != nil {
		return err
	}
	c.dropValidity()
	levels, err := newFlatLevels(&chunk{leaf: c.chunk.leaf, values: p.values}, c.alloc)
	if err != nil {
		return err
	}
	if c.present, c.body, err = levels.read(p, c.body); err != nil {
		return err
	}
	c.page, c.left, c.valid = p, p.values, levels.validity(p.values, c.alloc).bitmap
	return nil
}

func (c *Cursor) dropValidity() {
	if c.valid != nil {
		c.alloc.Free(c.valid)
	}
	c.valid = nil
}

// takeLevels passes on the validity of the page's next rows, and counts those that are not null.
func (c *Cursor) takeLevels(to *flatLevels, rows int) (present int) {
	from := c.page.values - c.left
	c.left -= rows
	switch {
	case !to.optional:
		return rows
	case c.valid == nil:
		to.bitmap.AppendRun(true, rows)
		return rows
	}
	return appendBits(&to.bitmap, c.valid, from, rows)
}

func appendBits(to *bitpack.Bitmap, bitmap []byte, from, count int) (ones int) {
	before := to.Ones
	for ; count > 0 && from%8 != 0; from, count = from+1, count-1 {
		to.Append(bitutil.BitIsSet(bitmap, from))
	}
	if count > 0 {
		to.AppendPacked(bitmap[from/8:], count)
	}
	return to.Ones - before
}

func (c *Cursor) takeValues(to sink, count int) error {
	if count == 0 {
		return nil
	}
	c.present -= count
	body := c.body
	if c.page.encoding.usesDictionary() {
		c.chunk.indices.later = c.present
	} else if c.present > 0 {
		size := plainSize(body, count, storedWidth(c.chunk.leaf))
		body, c.body = body[:size], body[size:]
	}
	return to.add(c.page.encoding, body, count)
}

// plainSize returns the bytes that the first count values take, or all of body
// if they run past its end. A width of 0 stands for byte arrays.
func plainSize(body []byte, count, width int) int {
	size := count * width
	for ; width == 0 && count > 0; count-- {
		if size+lengthPrefix > len(body) {
			return len(body)
		}
		size += lengthPrefix + int(binary.LittleEndian.Uint32(body[size:]))
	}
	return min(size, len(body))
}
