# SPDX-License-Identifier: GPL-2.0
# The words in which an incident states its root cause. All but the last three take a finding.

def link: .chain[0];
def holder: .chain[-1].holder;
def lock($pattern): link.lock | test($pattern);
def kind($kind): .cause.kind == $kind;
def crowded: kind("running") or kind("runqueue") or kind("wakeup");
def runs($pattern): .waiters.query | test($pattern);

# What the holder of its last lock did, without the calls that follow.
def up_to_calls: (.chain | map(.type != "call") | rindex(true) + 1) as $nr | .chain[$nr:] as $calls |
	if $calls == [] then . else
		.cause = {stack: .chain[$nr - 1].holder.stack} +
			if $calls | map(.lock) == ["channel"] then .cause | {kind, object, peer}
			else $calls | map(select(.lock != "channel"))[0] |
				{kind: ({socket: "network", pipe: "pipe"}[.lock] // "condition"), object, peer: .holder} end |
		.chain |= .[:$nr]
	end;
def callee_is($comm; $function): .chain[-1].type == "call" and holder.comm == $comm and any(.cause.stack[]; startswith($function));

# The compiler may add a suffix to a function's name.
def named($function): test("^" + $function + "($|[+. ])");
def cause_in($function): .cause.stack[0] | named($function);
def passes($function): any(.cause.stack[]; named($function));
# By OpenSSL, which may be stripped of all but its exported names.
def hashes_a_password: (kind("running") or kind("runqueue")) and any(.cause.stack[]; test("PBKDF2|HMAC|SHA512|EVP_|sha512|kdf"));
# A waiter's stack may begin inside the C library.
def waits_in($function): any(.waiters.stack[:4][]; named($function));

def summary:
	[link.lock, holder.comm, .cause.kind, (.cause.stack[0] | values | sub("\\+0x.*"; "")),
	 (.cause.object | values | sub(".*/"; "")), .cause.peer.comm] | map(values) | join(", ");

# Of a run.
def explained: if .waited_ns > 0 then 100 * .explained_ns / .waited_ns | floor else 0 end;
def joined: [.bottlenecks[] | select(.causes[0].kind != "profiler").wait_ns] | if length > 0 then 100 * .[0] / add | floor else 0 end;
def listing: .verdict, (.findings[] | "\(.wait_ns) \(.count) \(summary)");
