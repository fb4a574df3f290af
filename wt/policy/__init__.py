"""Private. Turns egg.yaml into one frozen Policy, with the origin of every rule. Starts nothing.

Text becomes a document (syntax, values, grammar, wakil), which is cached (files, cache). Documents merge
into a layer (layers, chain). The files that apply in a directory come to one layer (sources, holding), which
may need trust (widening, trust) and is no looser for an egg's edits (memory). The agent's profile, the
ceiling and the protections that always hold then turn that layer into a Policy (loading, assembly).
A warm start imports none of the first group.
"""

from wt.policy.loading import load

__all__ = ["load"]
