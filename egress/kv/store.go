package kv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// The store is one bbolt file. Its bucket `temblor` holds the format's version, in decimal, under
// `version`. Its bucket `values` maps `k` and a key, as bbolt has no empty key, to sorted JSON.
const (
	fileName      = "kv.db"
	formatVersion = 1
	formatBucket  = "temblor"
	versionKey    = "version"
	valuesBucket  = "values"
	keyPrefix     = 'k'
	longestKey    = bbolt.MaxKeySize - 1
)

var errDamaged = errors.New("the store is damaged")

// guarded runs use, and turns into an error the panic with which bbolt meets a damaged page.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return use()
}

func openStore(dir string) (db *bbolt.DB, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, fileName)
	err = guarded(func() (err error) {
		if db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType}); err != nil {
			return err
		}
		return checkFormat(db)
	})
	if err == nil {
		return db, syncFolder(dir)
	}
	if db != nil {
		_ = db.Close()
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = errors.New("another connector or process has it open")
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

// syncFolder makes a new file's name as durable as its content.
func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// checkFormat marks an empty store with this release's format, and refuses one that has another.
func checkFormat(db *bbolt.DB) error {
	empty := false
	err := db.View(func(tx *bbolt.Tx) error {
		if name, _ := tx.Cursor().First(); name == nil {
			empty = true
			return nil
		}
		version := 0
		if format := tx.Bucket([]byte(formatBucket)); format != nil {
			version, _ = strconv.Atoi(string(format.Get([]byte(versionKey))))
		}
		if version > formatVersion {
			return fmt.Errorf("it has format version %d, and this release reads up to %d; it is left as it is: use a newer Temblor", version, formatVersion)
		}
		if version < 1 || tx.Bucket([]byte(valuesBucket)) == nil {
			return errors.New("it is not a store of Temblor's")
		}
		return nil
	})
	if !empty {
		return err
	}
	return db.Update(func(tx *bbolt.Tx) error {
		format, formatErr := tx.CreateBucket([]byte(formatBucket))
		_, valuesErr := tx.CreateBucket([]byte(valuesBucket))
		if err := errors.Join(formatErr, valuesErr); err != nil {
			return err
		}
		return format.Put([]byte(versionKey), []byte(strconv.Itoa(formatVersion)))
	})
}
