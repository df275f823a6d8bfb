extends Reference
## The reward and the episode's end that an agent's inspector sets up.

const _Compat = preload("../engine.gd")
const _Member = preload("member.gd")
const _Nodes = preload("../scene/nodes.gd")
const _PayingProperty = preload("paying_property.gd")
const _SignalHandler = preload("signal_handler.gd")

## What is wrong with the agent's settings.
var problems := []

var _agent: Node
var _signals := []
var _properties := []
var _paid_tick := 0


func _init(agent: Node) -> void:
	_agent = agent
	for named in agent.reward_sources:
		var member := _find(str(named), "reward_sources", _Member.Kind.SIGNAL + _Member.Kind.PROPERTY)
		var weight = agent.reward_sources[named]
		if not (weight is float or weight is int):
			problems.append("'%s', in %s's reward_sources, must pay a number." % [named, agent.name])
		elif member.kind == _Member.Kind.SIGNAL:
			_signals.append([member, _SignalHandler.new(agent, weight, _component(member.name), false)])
		elif member.kind == _Member.Kind.PROPERTY:
			_properties.append(_PayingProperty.new(member, weight))
	for named in agent.end_signals:
		var ending := _find(named, "end_signals", _Member.Kind.SIGNAL)
		_signals.append([ending, _SignalHandler.new(agent, 0.0, "", true)])


static func is_used_by(agent: Node) -> bool:
	return agent.reward_sources.size() + agent.end_signals.size() > 0 or agent.reward_each_second != 0


func connect_signals() -> void:
	for each in _signals:
		_Compat.connect_to(each[0].node, each[0].name, each[1], "handle")
	for property in _properties:
		# A node that is about to be freed, with its scene or alone, has its last value now.
		_Compat.connect_to(property.member.node, "tree_exiting", self, "follow")
	# A property may outlive the agent, as an autoload's does.
	_Compat.connect_to(_agent, "tree_exiting", self, "_on_leaving")
	begin()


## Takes the present values as those that are paid for.
func begin() -> void:
	_paid_tick = Engine.get_physics_frames()
	for property in _properties:
		property.begin()


## As [method begin], once the reset and the start methods have run.
func begin_episode() -> void:
	begin()
	for property in _properties:
		property.remember_first(_agent._agent_slot.first_values)


## Pays for each property's change. Call it in every tick, since a step may also undo a change.
func follow() -> void:
	if is_instance_valid(_agent) and _agent._agent_slot.is_earning():
		for property in _properties:
			var amount: float = property.follow()
			if amount != 0:
				_agent.add_reward(amount, _component(property.member.name))


## Whether a property was put back in this very tick, so that the game may be about to end.
func may_be_ending() -> bool:
	for property in _properties:
		if property.put_back_tick == Engine.get_physics_frames():
			return true
	return false


## Pays all that is owed at the end of a step which the game has not ended.
func pay() -> void:
	if not _Nodes.is_in_tree(_agent) or _agent._agent_slot.has_ended():
		return
	pay_time()
	if _agent.can_process():  # A game that has paused itself may be on its way out.
		for property in _properties:
			if property.withheld != 0:
				_agent.add_reward(property.take_withheld(), _component(property.member.name))


## Pays for the rest of the episode, which the game is ending. What it has put back is no loss.
func pay_last() -> void:
	pay_time()
	follow()
	call_deferred("follow")  # The rest of this tick still counts.


func pay_time() -> void:
	var ticks := Engine.get_physics_frames() - _paid_tick
	if ticks > 0 and is_instance_valid(_agent) and not _agent._agent_slot.has_ended():
		_paid_tick += ticks
		if _agent.reward_each_second != 0:
			var seconds := ticks * Engine.time_scale / Engine.iterations_per_second
			_agent.add_reward(_agent.reward_each_second * seconds, _component("time"))


## Leaves out the next tick, in which the game is held.
func skip_tick() -> void:
	pay_time()
	_paid_tick += 1


func _on_leaving() -> void:
	pay_time()
	follow()


func _find(named: String, setting: String, kinds: int) -> _Member:
	var member := _Member.new(_agent, named, kinds)
	if member.problem != "":
		problems.append(member.explain(_agent, setting))
	return member


func _component(name: String) -> String:
	return name if _agent.reward_components.size() > 0 else ""
