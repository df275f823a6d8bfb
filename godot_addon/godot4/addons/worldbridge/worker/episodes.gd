extends RefCounted
## Answers `step` and `reset`. Each starts here, lets physics ticks run, and ends in [method tick].

const _AgentRegistry = preload("../scene/agent_registry.gd")
const _Compat = preload("../engine.gd")
const _Hold = preload("../scene/hold.gd")
const _Messages = preload("messages.gd")
const _Nodes = preload("../scene/nodes.gd")
const _Outcomes = preload("outcomes.gd")
const _Samples = preload("../scene/samples.gd")
const _SceneController = preload("scene_controller.gd")
const _Wire = preload("wire.gd")

## Past this many ticks with no agent asking for a decision, none ever will.
const MAX_WAITING_TICKS = 100000

## A request is under way, so the next physics tick belongs to it.
var is_running := false
## The episode can be stepped.
var is_live := false

var _scene: _SceneController
var _registry: _AgentRegistry
var _outcomes: _Outcomes
var _hold: _Hold
var _tree: SceneTree
## The step's last tick has run, and the game is held to see whether it was ending.
var _awaits_end := false
var _was_paused := false
## Whether each tick of this step needs [method _may_be_ending].
var _is_watching := false
var _samples := _Samples.new()
var _actions := StreamPeerBuffer.new()
var _is_reset := false
var _ticks := 0
## Before this tick of a step, only a node that comes or goes can end it.
var _plain_ticks := 0
var _steps := 0
## The agents that start again after this tick, and the options for them.
var _restarting := []
## Those of their arenas that had to be built again have been.
var _has_rebuilt := false
## The client wants agents that end while others go on to start again within the step.
var _resets_on_end := false
## The response to that step, while they do.
var _step_response := []
## The agents whose actions the next step must bring.
var _acting := []
var _action_bytes := 0
## Their action space, if it is one Box for all.
var _shared_box := {}
## What surrounds their actions in that step's request, as protobuf libraries write it.
var _usual_head := PackedByteArray()
var _usual_tail := PackedByteArray()
## The agents that those two were worked out for.
var _usual_for := []
## Until this step, and unless the registry has changed, the rows stay as they are.
var _unchanged_until := 0


func _init(scene: _SceneController, tree: SceneTree) -> void:
	_scene = scene
	_registry = scene.registry
	_outcomes = _Outcomes.new(_registry)
	_hold = _Hold.new(tree)
	_tree = tree


## Whether this request is a step of the usual form. [method step_as_usual] then needs no parsing.
func is_usual_step(request: PackedByteArray) -> bool:
	var tail_at := _usual_head.size() + _action_bytes
	return (
		is_live
		and request.size() == tail_at + _usual_tail.size()
		and _Compat.slice(request, 0, _usual_head.size()) == _usual_head
		and (_usual_tail.is_empty() or _Compat.slice(request, tail_at, request.size()) == _usual_tail)
	)


func step_as_usual(request: PackedByteArray) -> Variant:
	_actions.data_array = request
	_actions.seek(_usual_head.size())
	return _act()


func step(fields: Dictionary) -> Variant:
	if not is_live:
		return _invalid("no episode is under way. Call reset first.")
	if _registry.trained.size() > 1 and _Wire.get_integers(fields, 3) != _indices(_acting):
		return _invalid("this step needs actions from exactly the slots %s." % [_indices(_acting)])
	if _resets_on_end != (_Wire.get_integer(fields, 5) != 0):
		_resets_on_end = not _resets_on_end
		_usual_for = []
		_expect_step()
	_actions.data_array = _Wire.get_bytes(fields, 1)
	if _actions.get_size() != _action_bytes:
		return _invalid("the actions are %d bytes, not %d." % [_actions.get_size(), _action_bytes])
	return _act()


func reset(episode_seed: Variant, arguments: Variant) -> void:
	is_live = false
	_steps = 0
	_unchanged_until = 0
	_scene.sequence.start(_scene, episode_seed, arguments)
	_ticks = 0
	_plain_ticks = 0
	_is_reset = true
	_is_watching = false
	is_running = true


## Starts some agents again while the world goes on. None of the game's time passes.
func restart(indices: Array, arguments: Variant) -> Variant:
	if _scene.is_spent or not _scene.is_in_tree():
		return _invalid("no episode is under way. Call reset first.")
	var slots := []
	for index: int in indices:
		if index < 0 or index >= _registry.trained.size() or (slots and index <= slots[-1].index):
			return _invalid("the slots %s are not the scene's, in ascending order." % [indices])
		slots.append(_registry.trained[index])
	return _begin_restart(slots, arguments)


## Call once in each tick while [member is_running]. Gives the response once it is ready.
func tick() -> Variant:
	if _awaits_end:
		_awaits_end = false
		_hold.release()
		_tree.paused = _was_paused
	else:
		_ticks += 1
		if _is_watching and _restarting.is_empty() and _may_be_ending():
			_awaits_end = true
			_was_paused = _tree.paused
			return _hold_one_tick()
	if _ticks < _plain_ticks and not _registry.has_come_or_gone:
		pass
	elif _steps < _unchanged_until and not _registry.changed[0]:
		if _ticks >= _scene.repeat_action:
			return _write()
	else:
		var response: Variant = _tick_with_changes()
		if response != null or _scene.is_resetting() or not _restarting.is_empty():
			return response
	if _scene.driver != null:
		_scene.driver.tick()
	return null


## Gives up the episode, after which the scene cannot be trusted.
func abandon() -> void:
	is_running = false
	is_live = false
	_awaits_end = false
	_restarting = []
	_step_response = []
	_hold.release()
	_scene.sequence.cancel()
	_scene.is_spent = true


# Follows the properties that pay. A game may have put one back, or queued its agent to be freed,
# in the step's last tick, and only leave its scene once that tick is over.
func _may_be_ending() -> bool:
	var is_last := _ticks >= _scene.repeat_action
	var found := false
	for slot: Variant in _registry.with_reward_sources:
		slot.reward_sources.follow()
		if is_last and slot.present and not slot.has_ended() and slot.is_in_scene():
			found = found or slot.reward_sources.may_be_ending()
	if is_last and _registry.presses_input:
		for slot: Variant in _registry.trained:
			found = found or (not slot.has_ended() and _Nodes.is_about_to_be_freed(slot.agent))
	return found


func _tick_with_changes() -> Variant:
	if not _restarting.is_empty():
		_hold.release()
		return _finish_restart()
	_registry.has_come_or_gone = false
	var problem := _scene.continue_reset() if _scene.is_resetting() else ""
	if problem == "" and not _scene.is_resetting():
		problem = _registry.register_new_agents()
	if problem != "":
		return _failed(problem)
	if _scene.is_resetting():
		return null
	# A game that reloads its scene, or changes to another, has ended every agent's episode.
	var is_gone := not _scene.is_in_tree()
	if is_gone or _is_reset or _ticks >= _scene.repeat_action:
		var rows := _rows_if_ready(is_gone)
		if is_gone or not rows.is_empty():
			return _respond(rows, not _is_reset)
		if _ticks >= MAX_WAITING_TICKS:
			var text := "no agent joined or called request_decision() in %d physics ticks."
			return _failed(text % MAX_WAITING_TICKS)
	return null


func _begin_restart(slots: Array, arguments: Variant) -> Variant:
	_restarting = [slots, arguments]
	_has_rebuilt = false
	var must_drain := _registry.presses_input
	for slot: Variant in slots:
		must_drain = must_drain or slot.touched_tick == Engine.get_physics_frames()
	# What the game deferred in this tick has yet to run, and would undo the reset.
	return _hold_one_tick() if must_drain else _finish_restart()


func _hold_one_tick() -> Variant:
	_hold.pause(false)
	_plain_ticks = 0
	for slot: Variant in _registry.with_reward_sources:
		slot.reward_sources.skip_tick()
	_unchanged_until = 0
	is_running = true
	return null


func _finish_restart() -> Variant:
	var slots: Array = _restarting[0]
	var used_up := [] if _has_rebuilt else _scene.used_up_arenas(slots)
	for index: int in used_up:
		var refusal := _scene.rebuild_arena(index)
		if refusal != "":
			return _failed(refusal)
	_has_rebuilt = true
	if not used_up.is_empty():
		return _hold_one_tick()  # For what their _ready has deferred.
	var problem := _scene.restart(slots, _restarting[1], _steps)
	_restarting = []
	if problem != "":
		return _failed(problem)
	var response: Variant = _respond(slots, false)
	if _step_response.is_empty():
		return response
	return _Outcomes.with_next_episodes(_step_response.pop_back(), response)


# Every action is checked before any is taken.
func _act() -> Variant:
	var actions := []
	if not _shared_box.is_empty():
		actions = _samples.unpack_boxes(_shared_box, _acting.size(), _actions)
	for slot: Variant in _acting if actions.is_empty() else []:
		if slot.choices > 0:  # The usual case, with no call.
			var choice := _actions.get_64()
			if choice >= 0 and choice < slot.choices:
				actions.append(choice)
				continue
			_actions.seek(_actions.get_position() - 8)
		var action: Variant = _samples.unpack_action(slot.action_space, _actions)
		if action == null:
			return _invalid("%s's action is wrong: %s." % [slot.name, _samples.problem])
		actions.append(action)
	var changed := _registry.changed
	var index := 0
	for slot: Variant in _acting:
		slot.asked = false
		if not changed[0] or slot.is_in_scene():
			if slot.actor.set_action(actions[index]) is Object:
				return _failed("%s's set_action must run to its end without waiting." % slot.name)
		index += 1
	_steps += 1
	_outcomes.step = _steps
	_ticks = 0
	_plain_ticks = _scene.repeat_action
	_is_reset = false
	_is_watching = _registry.presses_input or not _registry.with_reward_sources.is_empty()
	is_running = true
	if _scene.driver != null:
		_scene.driver.tick()
	return null


# The agents in the episode, once one of them needs an action or all of them have ended.
func _rows_if_ready(is_gone: bool) -> Array:
	var rows := []
	var anyone_acts := false
	var anyone_goes_on := false
	for slot: Variant in _registry.trained:
		if not slot.present:
			continue
		rows.append(slot)
		if is_gone or not slot.is_in_scene():
			slot.end(false)
			slot.agent = null
		elif slot.last_step > 0 and _steps >= slot.last_step:
			if slot.reward_sources != null:
				slot.reward_sources.pay()
			slot.end(true)
		if not (slot.terminated or slot.truncated):
			anyone_goes_on = true
			anyone_acts = anyone_acts or slot.asked or not slot.on_request
	return rows if anyone_acts or not anyone_goes_on else []


func _respond(rows: Array, is_step: bool) -> Variant:
	_outcomes.set_rows(rows, is_step)
	var is_usual := is_step
	var ended := []
	for slot: Variant in rows:
		if is_step and (slot.terminated or slot.truncated):
			slot.present = false
			ended.append(slot)
		is_usual = is_usual and slot.present and not slot.on_request
	_registry.changed[0] = not is_usual
	# When all have ended, the client resets the whole scene.
	if not _resets_on_end or ended.is_empty() or ended.size() == rows.size():
		_expect_step()
		return _write()
	_step_response = [_outcomes.write_parts()]
	return _failed(_outcomes.problem) if _step_response[0] == null else _begin_restart(ended, null)


func _expect_step() -> void:
	_acting.clear()
	_action_bytes = 0
	is_live = false
	_unchanged_until = 1 << 62
	var is_alone := _registry.trained.size() == 1
	for slot: Variant in _registry.trained:
		if not slot.present:
			continue
		is_live = true
		if slot.last_step > 0 and slot.last_step < _unchanged_until:
			_unchanged_until = slot.last_step
		if slot.asked or not slot.on_request or is_alone:
			_acting.append(slot)
			_action_bytes += slot.action_bytes
	if _acting == _usual_for:
		return
	_usual_for = _acting.duplicate()
	_shared_box = _acting[0].action_space if _acting and _acting[0].action_space.has("shape") else {}
	for slot: Variant in _acting:
		if slot.action_space.hash() != _shared_box.hash():
			_shared_box = {}
	_usual_tail = PackedByteArray() if is_alone else _Wire.integers(3, _indices(_acting))
	if _resets_on_end:
		_usual_tail += _Wire.integer(5, 1)
	_usual_head = _Wire.head(1, _action_bytes)
	_usual_head = _Wire.head(1, _usual_head.size() + _action_bytes + _usual_tail.size()) + _usual_head


func _write() -> Variant:
	is_running = false
	var response: Variant = _outcomes.write()
	return response if response != null else _failed(_outcomes.problem)


static func _indices(slots: Array) -> Array:
	var indices := []
	for slot: Variant in slots:
		indices.append(slot.index)
	return indices


static func _invalid(message: String) -> PackedByteArray:
	return _Messages.error(_Messages.Fault.INVALID, message)


func _failed(message: String) -> PackedByteArray:
	abandon()
	return _Messages.error(_Messages.Fault.WORLD, message)
