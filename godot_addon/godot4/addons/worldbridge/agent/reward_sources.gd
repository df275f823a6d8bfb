extends RefCounted
## The reward and the episode's end that an agent's inspector sets up.

const _Compat = preload("../engine.gd")
const _Member = preload("member.gd")
const _SignalHandler = preload("signal_handler.gd")

## What is wrong with the agent's settings.
var problems := []

var _agent: Node
var _signals := []
## For each property that pays: its Member, its weight, its last value and its first.
var _properties := []
var _paid_tick := 0


func _init(agent: Node) -> void:
	_agent = agent
	for named: Variant in agent.reward_sources:
		var member := _find(str(named), "reward_sources", _Member.Kind.SIGNAL + _Member.Kind.PROPERTY)
		var weight: Variant = agent.reward_sources[named]
		if not (weight is float or weight is int):
			problems.append("'%s', in %s's reward_sources, must pay a number." % [named, agent.name])
		elif member.kind == _Member.Kind.SIGNAL:
			_signals.append([member, _SignalHandler.new(agent, weight, _component(member.name), false)])
		elif member.kind == _Member.Kind.PROPERTY:
			_properties.append([member, weight, 0.0, 0.0])
	for named: String in agent.end_signals:
		var ending := _find(named, "end_signals", _Member.Kind.SIGNAL)
		_signals.append([ending, _SignalHandler.new(agent, 0.0, "", true)])


static func is_used_by(agent: Node) -> bool:
	return agent.reward_sources.size() + agent.end_signals.size() > 0 or agent.reward_each_second != 0


func connect_signals() -> void:
	for each: Array in _signals:
		_Compat.connect_to(each[0].node, each[0].name, each[1], "handle")
	for each: Array in _properties:
		# A node that is about to be freed, with its scene or alone, has its last value now.
		_Compat.connect_to(each[0].node, "tree_exiting", self, "pay_last")
	# A property may outlive the agent, as an autoload's does.
	_Compat.connect_to(_agent, "tree_exiting", self, "pay_last")


## Takes the present values as those that are paid for.
func begin() -> void:
	_paid_tick = Engine.get_physics_frames()
	for each: Array in _properties:
		each[2] = _number(each[0], 0.0)
		each[3] = each[2]


## Pays for the time and for each property's change since the last call.
func pay(is_ending := false) -> void:
	if not is_instance_valid(_agent) or _agent._agent_slot.has_ended():
		return
	if _agent.reward_each_second != 0:
		var ticks := Engine.get_physics_frames() - _paid_tick
		var seconds := ticks * Engine.time_scale / Engine.physics_ticks_per_second
		_agent.add_reward(_agent.reward_each_second * seconds, _component("time"))
		_paid_tick += ticks
	for each: Array in _properties:
		var value := _number(each[0], each[2])
		# A game that is over may already have put its score back, which is no loss.
		if value != each[2] and not (is_ending and value == each[3]):
			_agent.add_reward(each[1] * (value - each[2]), _component(each[0].name))
			each[2] = value


func pay_last() -> void:
	pay(true)


func _find(named: String, setting: String, kinds: int) -> _Member:
	var member := _Member.new(_agent, named, kinds)
	if member.problem != "":
		problems.append(member.explain(_agent, setting))
	return member


func _component(name: String) -> String:
	return name if _agent.reward_components.size() > 0 else ""


static func _number(member: _Member, absent: float) -> float:
	var value: Variant = member.value()
	if value is float or value is int or value is bool:
		return float(value)
	if value != null:
		var text := "worldbridge: '%s' pays a reward, so it must be a number, not a %s."
		push_error(text % [member.text, _Compat.type_name(value)])
	return absent
