package socket

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	datagramsAtOnce = 64
	// datagramRoom is more than UDP can carry, so nothing is cut short. The odd part keeps the
	// datagrams' starts from all competing for the same lines of the CPU's cache.
	datagramRoom = 64<<10 + 576
)

// senderAddress is a sockaddr_in or sockaddr_in6. A socket gets only one of the two.
type senderAddress [unix.SizeofSockaddrInet6]byte

func (a *senderAddress) decode() netip.AddrPort {
	port := binary.BigEndian.Uint16(a[2:])
	if binary.NativeEndian.Uint16(a[:]) == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), port)
	}
	host := netip.AddrFrom16([16]byte(a[8:])).Unmap()
	if zone := binary.NativeEndian.Uint32(a[24:]); zone != 0 {
		host = host.WithZone(strconv.Itoa(int(zone)))
	}
	return netip.AddrPortFrom(host, port)
}

// datagrams is the memory that recvmmsg fills.
type datagrams struct {
	headers [datagramsAtOnce]struct {
		unix.Msghdr
		length uint32
	}
	vectors [datagramsAtOnce]unix.Iovec
	senders [datagramsAtOnce]senderAddress
	// room is mapped, so that only the pages in use are resident, and the collector does not count it.
	room []byte
}

func newDatagrams() (*datagrams, error) {
	room, err := unix.Mmap(-1, 0, datagramsAtOnce*datagramRoom, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(room, unix.MADV_NOHUGEPAGE)
	d := &datagrams{room: room}
	for i := range d.headers {
		d.vectors[i].Base = &room[i*datagramRoom]
		d.vectors[i].SetLen(datagramRoom)
		d.headers[i].Msghdr = unix.Msghdr{Name: &d.senders[i][0], Namelen: unix.SizeofSockaddrInet6, Iov: &d.vectors[i], Iovlen: 1}
	}
	return d, nil
}

func (d *datagrams) free() { _ = unix.Munmap(d.room) }

// receive reads what is waiting, in place of the last datagrams, and returns how many there are.
func (d *datagrams) receive(fd int) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVMMSG, uintptr(fd), uintptr(unsafe.Pointer(&d.headers)), datagramsAtOnce, unix.MSG_DONTWAIT, 0, 0)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN:
		return 0, nil
	default:
		return 0, os.NewSyscallError("recvmmsg", errno)
	}
}

func (d *datagrams) at(i int) ([]byte, *senderAddress) {
	return d.room[i*datagramRoom:][:d.headers[i].length], &d.senders[i]
}

// kernelDrops returns how many datagrams the socket has ever had no room for.
func kernelDrops(fd int) (drops uint32, known bool) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	return info[unix.SK_MEMINFO_DROPS], errno == 0
}
