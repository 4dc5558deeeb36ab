package spell

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"
)

func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0", "-1,234.5", "1e-7", ".5E+3", "123456789012345678901234567890.12", "9007199254740993", "4.9e-324", "1.7976931348623159e308"} {
		f.Add(seed)
	}
	f.Add("." + strings.Repeat("9", 806))
	f.Add(strings.Repeat("9", 806) + "e-806")
	f.Fuzz(func(t *testing.T, text string) {
		var n Number
		if !n.Parse([]byte(text), '.') || n.Special != 0 || max(n.Exponent, -n.Exponent) > 1000 {
			return
		}
		plain := strings.NewReplacer(",", "", "\u00a0", "", "\u202f", "", "\u2212", "-").Replace(text)
		exact, _ := new(big.Rat).SetString(plain)
		want, _ := exact.Float64()
		if got, ok := n.Float(64); ok == math.IsInf(want, 0) || ok && (got != want || math.Signbit(got) != (plain[0] == '-')) {
			t.Fatalf("got %v, %v; want %v", got, ok, want)
		}
		exact.Abs(exact.Mul(exact, big.NewRat(1000, 1)))
		limbs := make([]uint64, 2)
		fits := n.Scaled(limbs, 38, 3, Exactly)
		got := new(big.Int).SetUint64(limbs[1])
		got.Add(got.Lsh(got, 64), new(big.Int).SetUint64(limbs[0]))
		if fits != (exact.IsInt() && len(exact.Num().String()) <= 38) || fits && got.Cmp(exact.Num()) != 0 {
			t.Fatalf("got %v, %v; want %v", got, fits, exact)
		}
	})
}

func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"2024-02-29T23:59:59.123456789+05:30", "1677-09-21T00:12:43.145224192Z", "2262-04-11T23:47:16.854775808Z", "Jan 31, 2024 1:05 PM"} {
		f.Add(seed, "%d %b %y %I%p %j %z")
	}
	f.Fuzz(func(t *testing.T, text, format string) {
		var m Moment
		if pattern, err := Compile(format); err == nil && m.Parse([]byte(text), Formats{Date: pattern}) && !m.valid() {
			t.Fatalf("the pattern gave %+v", m)
		}
		ok := m.Parse([]byte(text), Formats{})
		want, err := time.Parse(time.RFC3339Nano, text)
		if !ok || err != nil {
			return
		}
		days, _ := m.Days(Unordered)
		held := time.Unix(0, want.UnixNano()).Equal(want)
		if got, ok := m.Ticks(days, time.Nanosecond); ok != held || ok && got != want.UnixNano() {
			t.Fatalf("got %d, %v; want %v", got, ok, want)
		}
	})
}

func TestDaysAgreeWithTheTimePackage(t *testing.T) {
	for _, year := range []int{0, 1, 4, 100, 1582, 1900, 1969, 1970, 2000, 2023, 2024, 9999} {
		for month := range 14 {
			for day := range 33 {
				want := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
				exists := int(want.Month()) == month && want.Day() == day
				if got, ok := Days(year, month, day); ok != exists || ok && int64(got)*secondsPerDay != want.Unix() {
					t.Fatalf("%d-%d-%d: got %d, %v", year, month, day, got, ok)
				}
			}
		}
	}
}
