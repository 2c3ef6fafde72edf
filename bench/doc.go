// Package bench has the benchmarks of whole paths: codecs, compiled queries, and socket to socket. An
// operation is one round of input, and each benchmark also reports its cost per event.
//
// Below it, scenario and survey drive the binary, compare prints their figures beside the peers', and
// gate holds a release to the speed of the last.
package bench
