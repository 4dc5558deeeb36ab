package splitplan_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/cached/cached/splitplan"
)

// A domain is a column's type, the values that it draws from in rising order,
// further literals to compare it with, and the types it may be declared as.
type domain struct {
	name                       string
	t                          arrow.DataType
	values, literals, declared string
}

var domains = []domain{
	{"i8", int8s, "-128|-7|-1|0|4|5|127", "300|-300|4.5|2", "tinyint|bigint|double|decimal(6,2)"},
	{"i64", int64s, "-9223372036854775808|-1|0|3|4294967296|9223372036854775807", "1e30|2|0.5", "bigint|decimal(22,3)"},
	{"u32", uint32s, "0|1|7|2147483647|2147483648|4294967295", "-1|5|4294967296", "uint32|bigint|double"},
	{"u64", arrow.PrimitiveTypes.Uint64, "0|9|9223372036854775808|18446744073709551615", "-1|8", "uint64|decimal(21,1)"},
	{"f32", arrow.PrimitiveTypes.Float32, "-Inf|-1.5|-0.0|0|0.1|2|Inf|NaN", "1|0.1e0|1e300", "float|double"},
	{"f64", float64s, "NaN|-2.5|-0.0|0|0.1|7|1e300|NaN", "1|-1", "double"},
	{"dec", decimal(9, 2), "-9999999.99|-1.28|-0.01|0|1.27|1.28|500", "0.005|1|1e12", "decimal(9,2)|decimal(14,4)|decimal(40,3)"},
	{"wide", decimal(30, 1), "-99999999999999999999999.9|-0.1|0|12.8|99999999999999999999999", "5|-5", "decimal(30,1)|decimal(33,3)"},
	{"text", texts, "|A|a|ab|abc|z|é|日本", "aa|b", "string"},
	{"flag", arrow.FixedWidthTypes.Boolean, "false|true", "true", "boolean"},
	{
		"day", dates, "0001-01-01|1000-03-05|1000-03-06|1000-03-07|1582-10-14|1582-10-15|2024-02-29",
		"0001-01-03|1000-02-28|1000-03-01|1000-03-02|1582-10-04", "date",
	},
	{ // 1000-03-06 is a Julian 29 February, after which rebasing steps back
		"at", arrow.FixedWidthTypes.Timestamp_ms,
		"1000-03-06 01:00:00|1000-03-06 23:00:00|1000-03-07 01:00:00|1000-03-07 02:00:00|1899-12-31 23:59:00|1900-01-01 00:00:00|2024-01-01 00:00:00",
		"1000-03-01 01:00:00|1000-03-01 02:00:00|1000-03-01 12:00:00|1000-03-01 23:00:00|1900-01-01 00:30:00", "timestamp|timestamptz",
	},
}

type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) among(choices string) string { return oneOf(g, strings.Split(choices, "|")...) }

// fill appends runs that each keep to a few neighbouring values, so that
// groups and pages have narrow bounds with gaps inside them.
func (g generator) fill(b array.Builder, d domain, rows int) {
	values := strings.Split(d.values, "|")
	zone := ""
	if d.t.ID() == arrow.TIMESTAMP {
		zone = "Z"
	}
	for b.Len() < rows {
		first, spread, nulls := g.IntN(len(values)), g.IntN(3), oneOf(g, 0, 0, 0, 0.3, 1)
		for range min(8*(1+g.IntN(8)), rows-b.Len()) {
			if g.Float64() < nulls {
				b.AppendNull()
			} else {
				check(b.AppendValueFromString(values[min(first+spread*g.IntN(2), len(values)-1)] + zone))
			}
		}
	}
}

func sequence(rows int) column {
	b := array.NewInt64Builder(memory.DefaultAllocator)
	for row := range rows {
		b.Append(int64(row))
	}
	return column{"id", b.NewArray()}
}

func (g generator) file(chosen []domain) file {
	const rows = 192
	columns := []column{sequence(rows)}
	for _, d := range chosen {
		b := array.NewBuilder(memory.DefaultAllocator, d.t)
		g.fill(b, d, rows)
		columns = append(columns, column{d.name, b.NewArray()})
	}
	// The first of them again, as the member of a struct that is sometimes null.
	parent := array.NewStructBuilder(memory.DefaultAllocator, arrow.StructOf(field("x", chosen[0].t)))
	g.fill(parent.FieldBuilder(0), chosen[0], rows)
	member, valid := parent.FieldBuilder(0).NewArray(), make([]byte, rows/8)
	for i := range valid {
		valid[i] = oneOf[byte](g, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x5f, 0)
	}
	data := array.NewData(parent.Type(), rows, []*memory.Buffer{memory.NewBufferBytes(valid)}, []arrow.ArrayData{member.Data()}, array.UnknownNullCount, 0)
	columns = append(columns, column{"s", array.MakeFromData(data)})

	return write(oneOf[int64](g, 24, 64, rows), columns,
		parquet.WithBatchSize(oneOf[int64](g, 5, 8, 16)), parquet.WithDataPageSize(1), parquet.WithPageIndexEnabled(g.IntN(4) > 0),
		parquet.WithBloomFilterEnabled(g.IntN(4) > 0), parquet.WithMaxBloomFilterBytes(64), parquet.WithStats(g.IntN(8) > 0),
		parquet.WithDictionaryDefault(g.IntN(3) == 0), parquet.WithStoreDecimalAsInteger(g.IntN(2) == 0),
		parquet.WithDataPageVersion(oneOf(g, parquet.DataPageV1, parquet.DataPageV2)),
	).with(g.forgetStatistics, keys(oneOf(g, "", "org.apache.spark.version=2.4.8", "writer.date.proleptic=false")))
}

func (g generator) forgetStatistics(m *metadata.FileMetaData) {
	if g.IntN(8) == 0 {
		m.ColumnOrders = nil
	}
	for _, group := range m.RowGroups {
		for _, chunk := range group.Columns {
			switch stats, what := chunk.MetaData.Statistics, g.IntN(16); {
			case stats == nil:
			case what == 0:
				chunk.MetaData.Statistics = nil
			case what == 1:
				stats.NullCount = nil
			case what == 2:
				stats.MinValue, stats.MaxValue = nil, nil
			}
		}
	}
}

func (g generator) literal(d domain) string {
	text := g.among(d.values + "|" + d.literals)
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case g.IntN(40) == 0:
		return "NULL"
	case d.t.ID() == arrow.BOOL, err == nil && !math.IsNaN(number) && !math.IsInf(number, 0):
		return text
	default:
		return "'" + text + "'"
	}
}

func (g generator) where(named []domain, depth int) string {
	if depth > 0 && g.IntN(3) > 0 {
		return fmt.Sprintf("%s(%s %s %s)", g.among("||NOT "), g.where(named, depth-1), g.among("AND|AND|OR"), g.where(named, depth-1))
	}
	d, not := oneOf(g, named...), g.among("||NOT ")
	switch g.IntN(8) {
	case 0:
		return fmt.Sprintf("%s IS %sNULL", d.name, not)
	case 1, 2:
		return fmt.Sprintf("%s %sIN (%s, %s)", d.name, not, g.literal(d), g.literal(d))
	case 3:
		return fmt.Sprintf("%s %sBETWEEN %s AND %s", d.name, not, g.literal(d), g.literal(d))
	default:
		return fmt.Sprintf("%s%s %s %s", not, d.name, g.among("=|=|=|!=|<|<=|>|>="), g.literal(d))
	}
}

// request draws options, and returns the columns that a predicate may name under them.
func (g generator) request(chosen []domain) (options, []domain) {
	values := options{"timezone": g.among("UTC|UTC|America/Los_Angeles|Asia/Manila"), "decimals": g.among("wide|narrow")}
	member, missing := chosen[0], domains[0]
	member.name, missing.name = "s.x", "missing"
	named := append(slices.Clone(chosen), member)
	if g.IntN(2) == 0 {
		return values, named
	}
	schema := "id bigint, missing int, s struct<X " + g.among(member.declared) + ">"
	for _, d := range chosen {
		schema += ", " + d.name + " " + g.among(d.declared)
	}
	values["schema"] = schema
	return values, append(named, missing)
}

func TestPruningNeverChangesTheRows(t *testing.T) {
	const files, queries = 120, 25
	prunedBy := map[string]int{}
	for seed := range uint64(files) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		first := int(seed) % len(domains)
		chosen := []domain{domains[first], domains[(first+1+g.IntN(len(domains)-1))%len(domains)]}
		f := g.file(chosen)
		footer := must(f.footer())
		for range queries {
			values, named := g.request(chosen)
			where := g.where(named, g.IntN(3))
			conf := must(confOf(footer, values, where))
			conf.Columns = []int{0}
			pruning := must(splitplan.Of(conf, footer, 0, int64(len(f))))
			conf.NoPruning = true
			plain := must(splitplan.Of(conf, footer, 0, int64(len(f))))

			if got, want := must(f.rows(pruning)), must(f.rows(plain)); !slices.Equal(got, want) {
				t.Fatalf("seed %d, where %s, with %v:\n pruned %v\nin full %v", seed, where, values, got, want)
			}
			prunedBy["statistics"] += len(pruning.Pruned)
			for _, group := range pruning.RowGroups {
				_, why := f.refine(pruning, group)
				for _, index := range []string{"bloom filter", "page index"} {
					prunedBy[index] += min(strings.Count(why, index), 1)
				}
			}
		}
	}
	for _, means := range []string{"statistics", "bloom filter", "page index"} {
		if prunedBy[means] < files/2 {
			t.Errorf("the %s pruned only %d times, too few to show anything", means, prunedBy[means])
		}
	}
	t.Log(prunedBy)
}

func TestSplitsThatTileAFileGiveEachRowOnce(t *testing.T) {
	for seed := range uint64(20) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		f := write(1+g.Int64N(40), []column{sequence(100)},
			parquet.WithDictionaryDefault(g.IntN(2) == 0), parquet.WithDictionaryCostFallbackFor("id", false),
		).with(func(m *metadata.FileMetaData) {
			for _, group := range m.RowGroups {
				set(&group.FileOffset, g.Int64N(1<<20))
				if first := group.Columns[0].MetaData; first.DictionaryPageOffset == nil && g.IntN(2) == 0 {
					set(&first.DictionaryPageOffset, 0)
				}
				group.TotalCompressedSize = oneOf(g, group.TotalCompressedSize, nil, new(int64(math.MaxInt64)))
			}
		})
		footer := must(f.footer())
		want := must(f.rows(must(f.plan(nil, ""))))
		slices.Sort(want)
		for _, rule := range []string{"midpoint", "first_page"} {
			conf, longest := must(confOf(footer, options{"split_rule": rule}, "")), oneOf[int64](g, 2, 100, 2000)
			var got []string
			for start := int64(0); start < int64(len(f)); {
				length := min(g.Int64N(longest), int64(len(f))-start)
				got = append(got, must(f.rows(must(splitplan.Of(conf, footer, start, length))))...)
				start += length
			}
			if slices.Sort(got); len(got) != 100 || !slices.Equal(got, want) {
				t.Fatalf("seed %d, %s: got the rows %v", seed, rule, got)
			}
		}
	}
}
