package brokertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

// rabbitMQ is the script behind Debian's wrapper, which would change to another user and folder.
const rabbitMQ = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// StartKafka starts three fake Kafka brokers within the process, and returns the address of one.
func StartKafka(t testing.TB) string {
	t.Helper()
	brokers, err := kfake.NewCluster(kfake.NumBrokers(3))
	must(t, err)
	t.Cleanup(brokers.Close)
	return brokers.ListenAddrs()[0]
}

// HasRabbitMQ reports whether Debian's rabbitmq-server is installed.
func HasRabbitMQ() bool {
	_, err := os.Stat(rabbitMQ)
	return err == nil
}

// StartRabbitMQ starts a broker that shares nothing with any other, and returns its URL. It skips
// the test if there is none to start.
func StartRabbitMQ(t testing.TB) string {
	t.Helper()
	if !HasRabbitMQ() {
		t.Skip("it needs Debian's rabbitmq-server")
	}
	dir, address, names := t.TempDir(), FreeAddress(t), FreeAddress(t)
	_, namesPort, _ := net.SplitHostPort(names)
	_, peerPort, _ := net.SplitHostPort(FreeAddress(t))
	start(t, exec.Command("epmd", "-address", "127.0.0.1", "-port", namesPort), names)
	for name, content := range map[string]string{
		"rabbitmq.conf": fmt.Sprintf("listeners.tcp.1 = %s\ndistribution.listener.interface = 127.0.0.1\n", address),
		"plugins":       "[].", "env": "",
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.Command(rabbitMQ)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "HOME="+dir, "ERL_EPMD_PORT="+namesPort, "ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_FLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none",
		"RABBITMQ_NODENAME=test"+peerPort+"@localhost", "RABBITMQ_DIST_PORT="+peerPort,
		"RUNNING_UNDER_SYSTEMD=true", // the script then becomes the broker, and does not stay as its parent
		"RABBITMQ_CONF_ENV_FILE="+filepath.Join(dir, "env"), "RABBITMQ_CONFIG_FILE="+filepath.Join(dir, "rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+filepath.Join(dir, "advanced.config"), "RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(dir, "plugins"),
		"RABBITMQ_MNESIA_BASE="+filepath.Join(dir, "data"), "RABBITMQ_LOG_BASE="+filepath.Join(dir, "log"))
	start(t, cmd, address)
	return "amqp://guest:guest@" + address + "/"
}
