package sessions_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "temblor/agent/apptest"
	"temblor/agent/apptest/site"
)

func serveCrawler(t *testing.T) *Home {
	t.Helper()
	flow, err := os.ReadFile("../../../configs/crawler.troy")
	Must(t, err)
	home := NewHome(t)
	p := home.Serve(string(flow))
	t.Cleanup(func() {
		if log := p.Stderr.String(); strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") {
			t.Errorf("the agent complained:\n%.2000s", log)
		}
	})
	return home
}

func TestCrawlerReportsAndSavesEachPageOnce(t *testing.T) {
	t.Parallel()
	web, home := site.Start(t, 2000, 1), serveCrawler(t)
	s := open(t, home, "crawler")
	s.must(web.Seed()+web.Seed(), "send")
	s.must("", "close")
	for _, r := range web.Check(t, s.must("", "recv")) {
		if r.Path != "" && (home.Read(r.Path) != web.Body(r.URL) || filepath.Dir(filepath.Dir(r.Path)) != "pages") {
			t.Fatalf("%+v is not saved as it should be", r)
		}
	}
	for url, n := range web.Requests() {
		// net/http tries again by itself when a connection that it reused is cut.
		if n > 1 && !strings.HasSuffix(url, "/hang-up") {
			t.Fatalf("%s was fetched %d times", url, n)
		}
	}
}

func TestTwoCrawlsAtOnceHaveTheirOwnHistory(t *testing.T) {
	t.Parallel()
	web, home := site.Start(t, 300, 2), serveCrawler(t)
	both := []session{open(t, home, "crawler"), open(t, home, "crawler")}
	early := home.Start("session", "recv", both[0].id)
	both[0].must(web.Seed(), "send")
	both[1].must(`{"url": "`+web.URL+`#top"}`, "send")
	for _, s := range both {
		s.must("", "close")
	}
	web.Check(t, early.Wait().Stdout)
	web.Check(t, both[1].must("", "recv"))
}

func TestCrawlerAnswersWhatIsNoWebAddress(t *testing.T) {
	t.Parallel()
	s := open(t, serveCrawler(t), "crawler")
	s.must("\"file:///nowhere\"\n7\n", "send")
	s.must("", "close")
	if got := s.must("", "recv"); strings.Count(got, "not an http") != 2 {
		t.Fatal(got)
	}
}

func TestFilesStayBelowTheirRoot(t *testing.T) {
	t.Parallel()
	_, s := serve(t, connector("disk", `files with codec = "string", config = {"root": "kept"} end`),
		script("name", "null", `let $files = {"path": event}; let $correlation = event; "text"`),
		query("job", `select [$correlation, present event.error] from in into out;`),
		`connect /connector/door to /pipeline/name; connect /pipeline/name to /connector/disk;
		 connect /connector/disk to /pipeline/job; connect /pipeline/job to /connector/door;`)
	s.home.Write("kept/folder/file", "")
	Must(t, os.Symlink("..", s.home.Path("kept/link")))
	expect(t, s.finish(strings.Join([]string{`"a/b"`, `"../out"`, `"link/out"`, `"folder"`, `""`}, "\n")),
		`["a/b",false] ["../out",true] ["link/out",true] ["folder",true] ["",true]`)
	left, _ := filepath.Glob(s.home.Path("kept/.temblor*"))
	if s.home.Read("kept/a/b") != "text" || s.home.Read("out") != "" || len(left) > 0 {
		t.Fatal("the files are wrong", left)
	}
}
