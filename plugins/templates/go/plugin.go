package main

import (
	"strings"

	"policy/wicket"
)

var config = struct {
	Forbidden []string `json:"forbidden"`
}{Forbidden: []string{"rm -rf"}}

var pace = wicket.Limit{
	Counter: "calls",
	Scope:   wicket.Grant,
	Window:  wicket.Sliding(60),
	Max:     30,
	Rule:    "pace",
	Message: "At most 30 calls a minute.",
}

func onCall(arguments wicket.Object) wicket.Verdict {
	command, err := wicket.Get[string](arguments, "command")
	if err != nil {
		return wicket.Deny("unreadable", err.Error())
	}
	for _, word := range config.Forbidden {
		if strings.Contains(command, word) {
			return wicket.Deny("forbidden-command", "Do not use `"+word+"`.")
		}
	}
	pace.Charge(1)
	return wicket.Allow()
}

func init() {
	wicket.Register(wicket.Plugin{Config: &config, OnCall: onCall})
}

// A component has no entry point, so this never runs.
func main() {}
