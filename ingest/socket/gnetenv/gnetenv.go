// Package gnetenv hides gnet's environment variables from it. Its logging package reads them as the
// program starts, and panics on a value such as GNET_LOGGING_LEVEL=info.
//
// Go initialises, of the packages whose imports are ready, the first by path. This one needs only
// syscall and sorts before time, so it runs before os, which gnet needs.
package gnetenv

import "syscall"

var _, _ = syscall.Unsetenv("GNET_LOGGING_LEVEL"), syscall.Unsetenv("GNET_LOGGING_FILE")
