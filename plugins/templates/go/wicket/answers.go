package wicket

import (
	witTypes "go.bytecodealliance.org/pkg/wit/types"

	call "policy/bindings/wicket_policy_call"
	types "policy/bindings/wicket_policy_types"
)

type (
	// Verdict is the answer to a call.
	Verdict = types.Verdict
	// Review is the answer to a response.
	Review = types.Review
)

// Allow raises no objection. Another plugin may still have one.
func Allow() Verdict { return types.MakeVerdictAllow() }

// Deny stops the call. The rule is for the operator, the message for the agent.
func Deny(rule, message string) Verdict {
	return types.MakeVerdictDeny(types.Reason{Rule: rule, Message: message})
}

// Ask runs the call only if a person approves it.
func Ask(rule, message string) Verdict {
	reason := types.Reason{Rule: rule, Message: message}
	return types.MakeVerdictAsk(types.Approval{Reason: reason, ExpiresInSeconds: witTypes.None[uint32]()})
}

// Keep passes the response on as it is.
func Keep() Review { return types.MakeReviewKeep() }

// Withhold keeps the response from the agent.
func Withhold(rule, message string) Review {
	return types.MakeReviewWithhold(types.Reason{Rule: rule, Message: message})
}

// Which callers share a counter.
const (
	Session = types.ScopeSession
	Grant   = types.ScopeGrant
	Server  = types.ScopeServer
	Global  = types.ScopeGlobal
)

// Sliding is a window over every span of this length.
func Sliding(seconds uint32) types.Window { return types.MakeWindowSliding(seconds) }

// Fixed is a window aligned to the Unix epoch.
func Fixed(seconds uint32) types.Window { return types.MakeWindowFixed(seconds) }

// Limit is a counter that the gateway keeps, with the reason it gives once Max is reached.
type Limit struct {
	Counter       string
	Scope         types.Scope
	Window        types.Window
	Max           uint64
	Rule, Message string
}

// Charge asks for an amount of the limit. The gateway takes it only if the call goes ahead.
func (l Limit) Charge(amount uint64) {
	call.Charge(types.Quota{
		Counter:      l.Counter,
		Scope:        l.Scope,
		Window:       l.Window,
		Amount:       amount,
		Max:          l.Max,
		WhenExceeded: types.Reason{Rule: l.Rule, Message: l.Message},
	})
}
