package config

import (
	"encoding/binary"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// writers knows which files in one folder have been written to and not yet
// closed. fsnotify doesn't pass on inotify's close events, and leases and /proc
// can't see root's editor from an unprivileged service.
type writers struct {
	inotify  int
	watch    int
	unclosed map[string]bool
	moving   bool // whether the file now being renamed is unclosed
}

func newWriters() (*writers, error) {
	inotify, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	return &writers{inotify: inotify, watch: -1, unclosed: map[string]bool{}}, err
}

func (w *writers) close() { _ = unix.Close(w.inotify) }

// open reports whether a file is unclosed, and follows its folder from now on.
func (w *writers) open(path string) bool {
	const mask = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE | unix.IN_EXCL_UNLINK
	// The same folder gives the same watch again, and one that can't be watched gives -1.
	if watch, _ := unix.InotifyAddWatch(w.inotify, filepath.Dir(path), mask); watch != w.watch {
		_, _ = unix.InotifyRmWatch(w.inotify, uint32(w.watch))
		w.watch = watch
		clear(w.unclosed)
	}
	var buffer [4096]byte
	for {
		n, err := unix.Read(w.inotify, buffer[:])
		if err != nil {
			return w.unclosed[filepath.Base(path)]
		}
		for events := buffer[:n]; len(events) > 0; {
			var event unix.InotifyEvent
			header, _ := binary.Decode(events, binary.NativeEndian, &event) // the kernel gives whole events
			end := header + int(event.Len)
			if int(event.Wd) == w.watch {
				w.note(event.Mask, unix.ByteSliceToString(events[header:end]))
			}
			events = events[end:]
		}
	}
}

func (w *writers) note(mask uint32, name string) {
	unclosed := mask&unix.IN_MODIFY != 0 || mask&unix.IN_MOVED_TO != 0 && w.moving
	w.moving = mask&unix.IN_MOVED_FROM != 0 && w.unclosed[name]
	if unclosed {
		w.unclosed[name] = true
	} else {
		delete(w.unclosed, name)
	}
}
