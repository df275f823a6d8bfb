extends RefCounted
## Checks an agent's inspector settings and methods, and gives its slot what they set up.

const _InputActions = preload("input_actions.gd")
const _Member = preload("member.gd")
const _Observed = preload("observed.gd")
const _RewardSources = preload("reward_sources.gd")


## What is wrong with an agent, given the names of the project's input actions.
static func check(agent: Node, input_map: Array) -> Array:
	var observed := _Observed.new(agent)
	var problems := _InputActions.check(agent, input_map)
	problems += observed.problems + _RewardSources.new(agent).problems
	for named: String in agent.start_methods:
		var member := _Member.new(agent, named, _Member.Kind.METHOD)
		if member.problem != "":
			problems.append(member.explain(agent, "start_methods"))
	var acts := "%s has no way to act. Choose its input_actions, or define set_action in its script."
	if agent.input_actions.size() == 0 and not agent.has_method("set_action"):
		problems.append(acts % agent.name)
	var sees := "%s observes nothing. Give it a sensor or observed_properties, or define get_data."
	if observed.is_blank() and not observed.problems and not agent.has_method("get_data"):
		problems.append(sees % agent.name)
	return problems


static func apply(agent: Node, slot: RefCounted) -> void:
	slot.actor = agent if agent.has_method("set_action") else _InputActions.new(agent)
	slot.observed = _Observed.new(agent)
	slot.source = agent if agent.has_method("get_data") else slot.observed
	slot.reward_sources = null
	if _RewardSources.is_used_by(agent):
		slot.reward_sources = _RewardSources.new(agent)
		slot.reward_sources.connect_signals()


static func call_start_methods(agent: Node) -> void:
	for named: String in agent.start_methods:
		var member := _Member.new(agent, named, _Member.Kind.METHOD)
		if member.problem == "":
			member.node.call(member.name)
		else:
			push_error("worldbridge: " + member.explain(agent, "start_methods"))
