extends Reference
## The ticks between two episodes, which are the same with a trainer and without one:
##
## 1. DRAINING. The game is held while what the old episode deferred, queued or started ends.
## 2. PLACING, if the scene is built again. Its areas report all that they were placed on, which is
##    no event of the episode.
## 3. SETTLING. The scripts have reset, and physics catches up with them.
##
## The controller that is passed in has `build() -> String`, `begin_episode(arguments) -> String`
## and `needs_build() -> bool`. Each call here returns a problem, or "".

enum Phase { DONE, DRAINING, PLACING, SETTLING }

const _Compat = preload("../engine.gd")
const _EngineState = preload("engine_state.gd")
const _Hold = preload("hold.gd")

## Gives a scene's _ready other random numbers than its reset.
const _BUILD_SEED_MASK = 0x5851F42D4C957F2D
## SceneTreeTimers cannot be listed or stopped, so they are run out: this fast, for this many ticks.
const _FAST_TIME_SCALE = 100000.0
const _FAST_TICKS = 3
const _MOST_DRAINING_TICKS = 8

var phase: int = Phase.DONE
## The part of the game that is held and reset. Null means all of it.
var part = null
## Whether the input, the pause and the time scale are this environment's to put back.
var owns_engine := true
var has_trainer := false
var has_player := false

var _tree: SceneTree
var _state: _EngineState
var _hold: _Hold
var _seed = null
var _arguments = null
var _ticks := 0
var _fast_ticks := 0


func _init(state: _EngineState) -> void:
	_state = state
	_tree = state.get_tree()
	_hold = _Hold.new(_tree)


## Starts on the next episode. A seed builds the scene again.
func start(controller: Object, episode_seed, arguments) -> void:
	_seed = episode_seed
	_arguments = arguments
	phase = Phase.DRAINING
	_ticks = 0
	_fast_ticks = 0
	_hold.release()
	if owns_engine:
		_tree.paused = false
		_state.release_input(not has_player)
		Engine.time_scale = _time_scale(controller)
	if part == null:
		_state.finish_tweens()
	_stop(false)
	if has_trainer:
		_fast_ticks = _FAST_TICKS
		Engine.time_scale = _FAST_TIME_SCALE
		for node in _tree.root.get_children():
			if not node.is_a_parent_of(_state):
				_hold.stop_nodes(node)


## Starts on the first episode of a scene that has just entered the tree.
func place() -> void:
	phase = Phase.PLACING
	_ticks = 0
	_state.remember()
	_stop(true)


## Call once in each tick until [member phase] is DONE.
func tick(controller: Object) -> String:
	_ticks += 1
	if phase == Phase.DRAINING:
		return _drain(controller)
	if _ticks < _Compat.SETTLING_TICKS:
		return ""
	_hold.release()
	if phase == Phase.PLACING:
		return _reset(controller)
	phase = Phase.DONE
	return ""


func cancel() -> void:
	if _fast_ticks > 0 and phase == Phase.DRAINING:
		Engine.time_scale = _state.time_scale_at_start
	phase = Phase.DONE
	_hold.release()


func _drain(controller: Object) -> String:
	if _ticks < _fast_ticks:
		Engine.time_scale = _FAST_TIME_SCALE
		_stop(false)
		return ""
	if owns_engine:
		# A tick's delta is fixed before any script runs, and a change of scene takes a whole frame.
		var time_scale := _time_scale(controller)
		var is_changing_scene := has_trainer and _tree.current_scene == null
		if (Engine.time_scale != time_scale or is_changing_scene) and _ticks < _MOST_DRAINING_TICKS:
			Engine.time_scale = time_scale
			_stop(false)
			return ""
		Engine.time_scale = time_scale
	_hold.release()
	if owns_engine:
		_tree.paused = false
		_state.release_input(not has_player)
	if not _builds(controller):
		return _reset(controller)
	if _seed == null:  # Drawn before the scene can call randomize(), so that a whole run repeats.
		_seed = randi() << 31 ^ randi()
	seed(_seed ^ _BUILD_SEED_MASK)
	var problem: String = controller.build()
	if problem == "":
		place()
	return problem


func _reset(controller: Object) -> String:
	if _seed != null:
		seed(_seed)
	var problem: String = controller.begin_episode(_arguments)
	phase = Phase.SETTLING
	_ticks = 0
	_stop(true)
	return problem


func _builds(controller: Object) -> bool:
	return _seed != null or controller.needs_build()


func _time_scale(controller: Object) -> float:
	return _state.time_scale_before if _builds(controller) else _state.time_scale_at_start


func _stop(with_physics: bool) -> void:
	if part == null:
		_hold.pause(with_physics)
	elif is_instance_valid(part):
		_hold.stop_nodes(part)
