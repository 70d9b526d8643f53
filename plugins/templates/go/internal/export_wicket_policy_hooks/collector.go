package export_wicket_policy_hooks

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	witRuntime "go.bytecodealliance.org/pkg/wit/runtime"
)

// Well under the 16 MiB of growth at which the gateway replaces an instance.
const bytesBetweenCollections = 4 << 20

var (
	allocated   = []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	collectedAt uint64
)

// Left to itself, the collector may start while the gateway copies a string in. It then calls the
// host, which a component may not do at that moment, and the instance traps. So only tidy runs it.
func init() {
	debug.SetGCPercent(-1)
}

// tidy runs at the end of each hook.
func tidy() {
	// The bindings pin every string that the gateway hands over.
	witRuntime.Unpin()
	metrics.Read(allocated)
	if total := allocated[0].Value.Uint64(); total-collectedAt >= bytesBetweenCollections {
		runtime.GC()
		collectedAt = total
	}
}
