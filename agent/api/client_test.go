package api_test

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"testing"

	"temblor/agent/api"
	. "temblor/agent/apptest"
	"temblor/agent/statedir"
)

func listen(t *testing.T) (s *api.Server, folder string) {
	t.Helper()
	t.Setenv("RUNTIME_DIRECTORY", "")
	s, folder = api.NewServer(slog.New(slog.DiscardHandler)), t.TempDir()
	Must(t, s.ListenControl(&statedir.Dir{Path: folder}))
	t.Cleanup(s.Close)
	return s, folder
}

func TestBodiesStreamBothWaysAndEndWithTheirError(t *testing.T) {
	s, folder := listen(t)
	s.Handle(api.Owner, "POST /echo", func(w http.ResponseWriter, r *http.Request) error {
		_, err := io.Copy(api.Stream(w, "text/plain"), r.Body)
		return errors.Join(err, errors.New("the\nend"))
	})
	client, err := api.FindIn(t.TempDir(), "", folder)
	Must(t, err)
	read, write := io.Pipe()
	body, err := client.Do(t.Context(), http.MethodPost, "/echo", read)
	Must(t, err)
	defer body.Close()
	echoes := bufio.NewReader(body)
	for _, line := range []string{"one\n", "two\n"} {
		Send(t, write, line)
		echo, err := echoes.ReadString('\n')
		Must(t, err)
		Same(t, echo, line)
	}
	Must(t, write.Close())
	_, err = echoes.ReadByte()
	Same(t, err.Error(), "the\nend")
}

func TestTheTokenDoesNotOpenTheOwnersRoutes(t *testing.T) {
	s, _ := listen(t)
	s.Handle(api.Owner, "GET /private", func(http.ResponseWriter, *http.Request) error { return nil })
	address, err := s.ListenTCP(":0", "token")
	Must(t, err)
	Contains(t, address.String(), "127.0.0.1:")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address.String()+"/private", nil)
	Must(t, err)
	request.Header.Set("Authorization", "Bearer token")
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	defer response.Body.Close()
	Same(t, response.Status, "403 Forbidden")
}

func TestLackOfPermissionIsNamed(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may open any socket")
	}
	_, folder := listen(t)
	Must(t, os.Chmod(folder+"/"+api.SocketName, 0))
	if _, err := api.FindIn(t.TempDir(), folder); !errors.Is(err, os.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
