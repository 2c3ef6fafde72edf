package listen

import (
	"testing"
	"time"
)

func TestAnAlarmNeverEndsASleepEarly(t *testing.T) {
	open, closed := NewAlarm(), NewAlarm()
	if open == nil {
		t.Fatal("the kernel gave no timer")
	}
	defer open.Close()
	closed.Close()
	for name, alarm := range map[string]*Alarm{"open": open, "closed": closed, "nil": nil} {
		for turn := range 5 {
			began := time.Now()
			if alarm.sleep(nap); time.Since(began) < nap {
				t.Errorf("%s: sleep %d took %s", name, turn, time.Since(began))
			}
		}
	}
}
