package host

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "temblor/agent/apptest"
)

func measured(name string) func(point) bool {
	return func(p point) bool { return p.Measurement == name }
}

func TestHostMetricsAgreeWithProcAndDf(t *testing.T) {
	t.Parallel()
	p := NewHome(t).Serve(Relay(configured("host_metrics", `"interval": "200ms", "ignore_fs": []`), Passthrough, Stdout))
	meminfo, err := os.ReadFile("/proc/meminfo")
	Must(t, err)
	var kib float64
	_, err = fmt.Sscanf(string(meminfo), "MemTotal: %f", &kib)
	Must(t, err)
	host, _ := os.Hostname()
	if mem := awaitPoint(t, p, "mem", measured("mem")); mem.Fields["total"] != kib*1024 || mem.Tags["host"] != host {
		t.Errorf("mem is %v, want a total of %v KiB", mem, kib)
	}

	out, err := exec.Command("df", "--block-size=1", "--output=size,used,avail", "/").Output()
	Must(t, err)
	var size, used, free float64
	_, err = fmt.Sscan(strings.SplitN(string(out), "\n", 2)[1], &size, &used, &free)
	Must(t, err)
	disk := awaitPoint(t, p, "the root's usage", func(p point) bool { return p.Tags["path"] == "/" })
	for field, want := range map[string]float64{"total": size, "used": used, "free": free} {
		if got := disk.Fields[field]; math.Abs(got-want) > size/50 { // other tests are writing
			t.Errorf("%s is %v, and df has %v", field, got, want)
		}
	}

	sum := 0.0
	for _, share := range awaitPoint(t, p, "cpu", func(p point) bool { return p.Tags["cpu"] == "cpu-total" }).Fields {
		sum += share
	}
	if math.Abs(sum-100) > 1e-6 {
		t.Errorf("the CPU's shares add up to %v", sum)
	}
}

func TestHostMetricsReadAnotherProcfs(t *testing.T) {
	t.Parallel()
	home := NewHome(t)
	home.Write("proc/stat", "cpu  100 0 100 100 0 0 0 0 0 0\ncpu0 100 0 100 100 0 0 0 0 0 0\nbtime 1\n")
	home.Write("proc/meminfo", "MemTotal: 1000 kB\nMemFree: 100 kB\nMemAvailable: 400 kB\nBuffers: 50 kB\nCached: 300 kB\nSReclaimable: 50 kB\nSwapTotal: 8 kB\nSwapFree: 6 kB\n")
	home.Write("proc/diskstats", "8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n7 0 loop0 0 0 0 0 0 0 0 0 0 0 0\n")
	home.Write("proc/vmstat", "pgpgin 9\npswpin 1\npswpout 2\n")
	home.Write("proc/net/dev", "\n\n lo: 1 1 0 0 0 0 0 0 1 1 0 0 0 0 0 0\n eth0: 1 2 3 4 0 0 0 0 5 6 7 8 0 0 0 0\n")
	source := configured("host_metrics", `"interval": "20ms", "procfs": "proc", "hostname": "h", "collectors": ["cpu", "mem", "swap", "diskio", "net", "system"]`)
	p := home.Serve(Relay(source, Passthrough, `stdio with codec = "influx", postprocessors = ["separate"] end`))
	p.AwaitLog("some host metrics are missing.*collector=system")
	home.Write("next/stat", "cpu  400 0 200 600 100 0 0 0 100 0\ncpu0 400 0 200 600 100 0 0 0 100 0\nbtime 1\n")
	home.Write("next/loadavg", "0.50 1.00 2.25 1/100 7\n")
	home.Write("next/diskstats", "8 0 sda 2 2 3 14 8 6 7 18 9 16 11\n")
	for _, name := range []string{"stat", "diskstats", "loadavg"} {
		Must(t, os.Rename(home.Path("next/"+name), home.Path("proc/"+name)))
	}
	p.AwaitLog("whole again")
	p.Stdout.AwaitLines(t, p.Stdout.Count()+15)
	out := p.Stop().Stdout
	Contains(t, out,
		"cpu,cpu=cpu0,host=h ", "cpu,cpu=cpu-total,host=h usage_guest=10.0,usage_guest_nice=0.0,usage_idle=50.0,usage_iowait=10.0,usage_irq=0.0,"+
			"usage_nice=0.0,usage_softirq=0.0,usage_steal=0.0,usage_system=10.0,usage_user=20.0 ",
		"available=409600i,available_percent=40.0,buffered=51200i,cached=358400i,", "total=1024000i,used=614400i,used_percent=60.0,",
		fmt.Sprintf("swap,host=h free=6144i,in=%di,out=%di,total=8192i,used=2048i,used_percent=25.0 ", os.Getpagesize(), 2*os.Getpagesize()),
		"name=sda io_await=5.0,io_svctm=1.5,io_time=16i,io_util=", "name=sda io_time=16i,io_util=0.0,",
		"diskio,host=h,name=sda io_time=10i,iops_in_progress=9i,merged_reads=2i,merged_writes=6i,read_bytes=1536i,read_time=4i,reads=1i,"+
			"weighted_io_time=11i,write_bytes=3584i,write_time=8i,writes=5i ",
		"net,host=h,interface=eth0 bytes_recv=1i,bytes_sent=5i,drop_in=4i,drop_out=8i,err_in=3i,err_out=7i,packets_recv=2i,packets_sent=6i ",
		"system,host=h load1=0.5,load15=2.25,load5=1.0,n_cpus=1i,uptime=")
	if strings.Contains(out, "loop0") || strings.Contains(out, "interface=lo") || strings.Contains(out, "disk,") {
		t.Errorf("it has points that it should not:\n%.2000s", out)
	}
}
