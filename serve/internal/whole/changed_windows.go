package whole

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// basicInfo is FILE_BASIC_INFO.
type basicInfo struct {
	created, accessed, written, changed windows.Filetime
	_                                   uint64 // the attributes, and padding
}

// changed returns when a file, or a link itself, was last written, renamed or given other attributes. FAT does not record that.
func changed(name string) (time.Time, bool) {
	path, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return time.Time{}, false
	}
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	const folderOrLink = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OPEN_REPARSE_POINT
	file, err := windows.CreateFile(path, windows.FILE_READ_ATTRIBUTES, shared, nil, windows.OPEN_EXISTING, folderOrLink, 0)
	if err != nil {
		return time.Time{}, false
	}
	var info basicInfo
	err = windows.GetFileInformationByHandleEx(file, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	_ = windows.CloseHandle(file) // nothing was written
	return time.Unix(0, info.changed.Nanoseconds()), err == nil && info.changed != windows.Filetime{}
}
