package tail

// disk is all that the tailer knows of the file system, so that tests can stand in for it.
// Paths are absolute.
type disk interface {
	// list returns a folder's entries, by name.
	list(dir string) ([]entry, error)
	// look follows symbolic links. If one leads nowhere, the error comes with the place it leads to.
	look(path string) (sighting, error)
	open(path string) (handle, error)
	// clock returns the time that a file written now would be given.
	clock() int64

	// watchFolder asks to be told when names in dir change, and watchFile when a file is written
	// to. Both return 0 if that cannot be done.
	watchFolder(dir string) watchID
	watchFile(h handle) watchID
	unwatch(id watchID)
}

type watchID int32

type entry struct {
	name string
	// folder is false for a symbolic link to one.
	folder bool
}

// handle is an open file.
type handle interface {
	// readAt fills as much of p as the file has.
	readAt(p []byte, offset int64) (int, error)
	// look leaves the place empty.
	look() (sighting, error)
	// place returns where the file was moved to, or "".
	place() string
	close()
}

// identity tells files apart for as long as they exist. Born is 0 where the file system keeps no
// such time, and then only the content shows that an inode was used again.
type identity struct {
	Device uint64 `json:"device"`
	Inode  uint64 `json:"inode"`
	Born   int64  `json:"born"`
}

// sighting is a file as it was at one moment.
type sighting struct {
	identity
	// place is its path, past any symbolic link.
	place           string
	size, modified  int64
	regular, folder bool
}
