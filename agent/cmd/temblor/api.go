package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"temblor/agent/api"
	"temblor/agent/statedir"
)

// tokenCredential is the name of the systemd credential that holds the token.
const tokenCredential = "api-token"

// apiFlags are for the commands that stay running and can be watched.
type apiFlags struct {
	off       bool
	host      string
	tokenFile string
	cmd       *cobra.Command
}

func (f *apiFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.BoolVarP(&f.off, "no-api", "n", false, "serve no API on TCP; the control socket stays")
	flags.StringVarP(&f.host, "api-host", "a", "127.0.0.1:9898", "where the API listens")
	flags.StringVar(&f.tokenFile, "api-token-file", "",
		"a file with the token that allows pausing and tapping on TCP (default the systemd credential "+tokenCredential+")")
}

// listen opens the control socket, if the state folder can be had, and the API on TCP. The caller
// closes the server, also after an error.
func (f *apiFlags) listen(server *api.Server, state *statedir.Dir, log *slog.Logger) error {
	if state.Lock() == nil {
		if err := server.ListenControl(state); err != nil {
			log.Warn("running without a control socket; `temblor status` and the like will not find this process", "error", err)
		}
	}
	if f.off {
		return nil
	}
	token, err := f.token()
	if err != nil {
		return err
	}
	address, err := server.ListenTCP(f.host, token)
	switch {
	case err == nil:
		log.Info("serving the API", "address", address.String())
	case f.cmd.Flags().Changed("api-host"):
		return fmt.Errorf("the API cannot listen on --api-host %s: %w", f.host, err)
	default:
		log.Warn("running without the API on TCP; give another --api-host, or --no-api", "error", err)
	}
	return nil
}

func (f *apiFlags) token() (string, error) {
	path := f.tokenFile
	if folder := os.Getenv("CREDENTIALS_DIRECTORY"); path == "" && folder != "" {
		path = filepath.Join(folder, tokenCredential)
	}
	content, err := os.ReadFile(path)
	if f.tokenFile == "" && errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the API's token: %w", err)
	}
	const shortest = 16
	token := strings.TrimSpace(string(content))
	if len(token) < shortest || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold a token of at least %d ASCII characters, without spaces", path, shortest)
	}
	return token, nil
}
