extends Node
## Runs an RLEnvironment while no trainer does.

## Takes the place of the environment's own signal once the game has freed it.
signal episode_ended(terminated)

const _AgentRegistry = preload("agent_registry.gd")
const _AgentSlot = preload("agent_slot.gd")
const _Compat = preload("../engine.gd")
const _EngineState = preload("engine_state.gd")
const _InputActions = preload("../agent/input_actions.gd")
const _LocalDriver = preload("local_driver.gd")
const _Nodes = preload("nodes.gd")
const _ResetSequence = preload("reset_sequence.gd")
const _Template = preload("template.gd")
const _Ticker = preload("ticker.gd")

var _environment
var _state: _EngineState
var _template: _Template
var _ticker: _Ticker
var _sequence: _ResetSequence
var _registry: _AgentRegistry
var _driver: _LocalDriver
var _ticks := 0
var _is_playing := false
var _is_leaving := false
## If so, whatever else the root has gained is the episode's.
var _is_current_scene := false


func _init(environment: Node, state: _EngineState) -> void:
	_state = state
	_template = _Template.new(environment)
	_sequence = _ResetSequence.new(state)
	_ticker = _Ticker.new(self)
	add_child(_ticker)
	_follow(environment)


## Gives the game up, to a trainer or because the environment is gone.
func stop() -> void:
	_sequence.cancel()
	_is_playing = false
	_environment = null
	queue_free()


func tick() -> void:
	# From here a reset brings the game back, whatever its timers do as they are run out.
	if _sequence.phase == _ResetSequence.Phase.CLEARING and _can_bring_game_back():
		_continue_reset()
		return
	if _is_leaving and not _Nodes.is_in_tree(_environment):
		_end_after_leaving()
	_is_leaving = false
	if not is_instance_valid(_environment):
		stop()
	elif not _environment.is_inside_tree():
		_sequence.cancel()
	elif _registry == null:
		if _environment.can_process():
			_start()
	elif _sequence.phase == _ResetSequence.Phase.DONE or _continue_reset():
		_play()


func needs_build() -> bool:
	return _template.has_file and _registry.needs_rebuild()


func free_scene() -> void:
	_template.free_scene()
	if _is_current_scene:
		_state.free_episode_nodes()


func build() -> String:
	_follow(_template.next_environment())
	_template.add_next()
	return _adopt()


func begin_episode(arguments) -> String:
	var problem := _registry.register_new_agents()
	var arena: Reference = _registry.arenas[0]
	_ticks = 0
	_driver.begin_episode()
	arena.begin_episode(arguments, 0)
	_registry.finish_teleports(arena)
	return problem


func _follow(environment: Node) -> void:
	_environment = environment
	environment._has_controller = true
	environment.connect("tree_exiting", self, "_on_leaving")


func _can_bring_game_back() -> bool:
	return _sequence.part == null and _template.has_file


func _start() -> void:
	_registry = _AgentRegistry.new(get_tree(), false)
	_driver = _LocalDriver.new(_registry)
	if _Nodes.environments(_environment).size() > 1 or not _accept(_adopt()):
		stop()  # One that only holds arenas has nothing to do.
	elif _environment.auto_reset:
		_sequence.place()
	else:
		_is_playing = true
		for slot in _registry.slots:
			slot.begin(not slot.agent.joins_later)


func _adopt() -> String:
	var problem := _registry.adopt([_environment], null)
	var part: Node = _template.root if _template.has_file else _registry.arenas[0].scope
	_sequence.owns_engine = _Nodes.environments(get_tree().root).size() == 1
	var is_whole_game := _sequence.owns_engine and part.get_parent() == get_tree().root
	_is_current_scene = is_whole_game and part == get_tree().current_scene
	_sequence.part = null if is_whole_game else part
	for slot in _registry.slots:
		_sequence.has_player = _sequence.has_player or slot.driver == _AgentSlot.Driver.INPUT
	_ticker.set_late(_registry.presses_input)
	return problem


func _continue_reset() -> bool:
	if not _accept(_sequence.tick(self)):
		stop()
		return false
	_is_playing = _sequence.phase == _ResetSequence.Phase.DONE
	return _is_playing


func _play() -> void:
	_accept(_registry.register_new_agents())
	var is_paused: bool = not _environment.can_process()
	# As under a trainer, an episode ends only between steps. A paused game takes no more of them.
	if (is_paused or (_ticks > 0 and _ticks % _environment.repeat_action == 0)) and _end_if_over():
		return
	if not is_paused:
		_driver.tick()
		_ticks += 1


func _end_if_over() -> bool:
	var limit: int = _environment.max_steps * _environment.repeat_action
	var out_of_time: bool = _environment.auto_reset and limit > 0 and _ticks >= limit
	var terminated := false
	var anyone := false
	for slot in _registry.slots:
		if not slot.present:
			continue
		anyone = true
		if not slot.is_in_scene():
			slot.end(false)
		elif out_of_time and slot.driver == _AgentSlot.Driver.POLICY:  # A person may take their time.
			slot.end(true)
		if not slot.has_ended():
			return false
		terminated = terminated or slot.terminated
	if not anyone:
		return false
	_is_playing = not _environment.auto_reset
	_environment.emit_signal("episode_ended", terminated)
	if not _Nodes.is_in_tree(_environment):
		return true
	if _environment.auto_reset:
		_sequence.start(self, null, null)
	else:
		_release_input()
		for slot in _registry.slots:  # The game restarts itself, and its agents play on.
			slot.begin(slot.present and slot.is_in_scene())
	return true


# The game reloads its scene or changes to another. Its next RLEnvironment starts afresh.
func _on_leaving() -> void:
	if not _is_playing:
		return
	_is_leaving = true
	var scene = _template.root if _template.has_file else _registry.arenas[0].scope
	_Compat.copy_connections(_environment, self, scene)
	if _environment.auto_reset and _sequence.owns_engine:
		Engine.time_scale = _state.time_scale_before


# Not as it leaves, since that is also what a scene does when the program ends.
func _end_after_leaving() -> void:
	_release_input()
	if _sequence.owns_engine and not _sequence.has_player:
		_state.release_input(true)
	self.emit_signal("episode_ended", true)


func _release_input() -> void:
	for slot in _registry.slots:
		if is_instance_valid(slot.actor) and slot.actor is _InputActions:
			slot.actor.release()


func _accept(problem: String) -> bool:
	if problem != "":
		push_error("worldbridge: " + problem)
	return problem == ""
