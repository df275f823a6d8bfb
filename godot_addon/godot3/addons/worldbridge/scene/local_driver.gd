extends Reference
## Drives the agents that no trainer drives: by their policy, or by the game's input.

const _AgentSlot = preload("agent_slot.gd")

var _registry
var _ticks := 0
## Each policy that has been checked against its agent, by slot.
var _checked := {}


func _init(registry) -> void:
	_registry = registry


func begin_episode() -> void:
	_ticks = 0


## Call at the start of each physics tick.
func tick() -> void:
	for slot in _registry.slots:
		if slot.driver == _AgentSlot.Driver.TRAINER or not slot.is_in_scene():
			continue
		if not slot.wants_action():
			continue
		if slot.driver == _AgentSlot.Driver.POLICY:
			_follow_policy(slot)
		elif slot.agent.has_method("get_input_action"):
			_act(slot, slot.agent.get_input_action())
	_ticks += 1


func _follow_policy(slot) -> void:
	var policy = slot.agent.policy
	if policy == null:
		_give_up(slot, "%s's control is Policy, but it has no policy." % slot.name)
		return
	if not slot.on_request and _ticks % _ticks_between_decisions(slot):
		return
	var arena = _registry.arenas[slot.arena]
	arena.look()
	var observation = arena.observer.observe(slot)
	if observation == null:
		_give_up(slot, arena.observer.problem)
		return
	if _checked.get(slot) != policy:
		var mismatch: String = policy.fit_error(slot.observation_space, slot.action_space)
		if mismatch != "":
			_give_up(slot, "%s's policy does not fit it: %s" % [slot.name, mismatch])
			return
		_checked[slot] = policy
	_act(slot, policy.decide(observation))


func _ticks_between_decisions(slot) -> int:
	var interval = slot.agent.policy.get("interval")
	var tick: float = slot.agent.get_physics_process_delta_time()
	if not interval or tick == 0.0:
		return _registry.arenas[slot.arena].environment.repeat_action
	return int(max(1, int(round(interval / tick))))


func _act(slot, action) -> void:
	if action != null:
		slot.asked = false
		slot.actor.set_action(action)


func _give_up(slot, problem: String) -> void:
	push_error("worldbridge: " + problem)
	slot.driver = _AgentSlot.Driver.INPUT
