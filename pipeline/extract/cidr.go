package extract

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"temblor/codec/value"
	"temblor/pipeline/event"
)

// cidr matches an address within its networks or, if it has none, any address or network.
type cidr struct {
	networks     []netip.Prefix
	prefix, mask value.Key
}

func compileCIDR(pattern string, _ Options) (Extractor, error) {
	x := &cidr{prefix: value.NewKey("prefix"), mask: value.NewKey("mask")}
	for text := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return r == ',' || r <= ' ' }) {
		network, valid := parseNetwork(text)
		if !valid {
			return nil, fmt.Errorf("`%s` is not a network such as 10.0.0.0/8", text)
		}
		x.networks = append(x.networks, network)
	}
	return x, nil
}

// parseNetwork takes a bare address as a network of one.
func parseNetwork(text string) (netip.Prefix, bool) {
	if strings.IndexByte(text, '/') >= 0 {
		network, err := netip.ParsePrefix(text)
		return network.Masked(), err == nil
	}
	address, err := netip.ParseAddr(text)
	return netip.PrefixFrom(address, address.BitLen()), err == nil && address.Zone() == ""
}

func (x *cidr) Extract(ctx *event.Context, v value.Value, wanted bool) (value.Value, bool) {
	if v.Kind() != value.KindString {
		return value.Value{}, false
	}
	subject, matches := parseNetwork(v.Str())
	if matches && len(x.networks) > 0 {
		holds := func(network netip.Prefix) bool { return network.Contains(subject.Addr()) }
		matches = subject.IsSingleIP() && slices.ContainsFunc(x.networks, holds)
	}
	if !matches || !wanted {
		return value.Value{}, matches
	}
	address, parts, width := subject.Addr().As16(), 8, 16
	if subject.Addr().Is4() {
		parts, width = 4, 8
	}
	prefix, mask := ctx.Arena.NewArray(parts), ctx.Arena.NewArray(parts)
	for i := range parts {
		if width == 8 {
			prefix.Append(value.Int(int64(address[12+i])))
		} else {
			prefix.Append(value.Int(int64(binary.BigEndian.Uint16(address[2*i:]))))
		}
		ones := min(max(subject.Bits()-i*width, 0), width)
		mask.Append(value.Int(1<<width - 1<<(width-ones)))
	}
	record := ctx.Arena.NewRecord(2)
	record.AddOwned(&x.prefix, prefix.Value())
	record.AddOwned(&x.mask, mask.Value())
	return record.Value(), true
}
