package stdlib

import "fmt"

func sizeModule() Module {
	m := Module{Doc: "Sizes in bytes, from binary units."}
	for i, unit := range []string{"kiB", "MiB", "GiB", "TiB", "PiB", "EiB"} {
		power := 10 * (i + 1)
		m.Functions = append(m.Functions, scaler(unit+"(size: number) -> number", fmt.Sprintf("`size` times 2^%d.", power), 1<<power))
	}
	return m
}
