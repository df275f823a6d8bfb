extends RefCounted
## The ticks between two episodes, which are the same with a trainer and without one:
##
## 1. DRAINING. The game is held while what the old episode deferred or queued happens.
## 2. CLEARING. A scene that is to be built again is freed, which drops what it awaits. The tweens
##    and timers that are left are run out.
## 3. PLACING, if the scene is built again. Its areas report all that they were placed on, which is
##    no event of the episode.
## 4. SETTLING. The scripts have reset, and physics catches up with them.
##
## The controller that is passed in has `needs_build() -> bool`, `free_scene()`, `build() -> String`
## and `begin_episode(arguments) -> String`. Each call here returns a problem, or "".

enum Phase { DONE, DRAINING, CLEARING, PLACING, SETTLING }

const _Compat = preload("../engine.gd")
const _EngineState = preload("engine_state.gd")
const _Hold = preload("hold.gd")

## Gives a scene's _ready other random numbers than its reset.
const _BUILD_SEED_MASK = 0x5851F42D4C957F2D
const _MOST_WAITING_TICKS = 8

var phase: int = Phase.DONE
## The part of the game that is held and reset. Null means all of it.
var part: Variant = null
## Whether the input, the pause and the time scale are this environment's to put back.
var owns_engine := true
var has_player := false

var _tree: SceneTree
var _state: _EngineState
var _hold: _Hold
var _seed: Variant = null
var _arguments: Variant = null
var _ticks := 0
var _was_drawing := true


func _init(state: _EngineState) -> void:
	_state = state
	_tree = state.get_tree()
	_hold = _Hold.new(_tree)


## Starts on the next episode. A seed builds the scene again.
func start(controller: Object, episode_seed: Variant, arguments: Variant) -> void:
	cancel()
	_seed = episode_seed
	_arguments = arguments
	phase = Phase.DRAINING
	_ticks = 0
	if owns_engine:
		_tree.paused = false
		_state.release_input(not has_player)
		Engine.time_scale = _time_scale(controller)
		if _state.tick_rate > 0:
			Engine.physics_ticks_per_second = _state.tick_rate
	_stop(false)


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
		_clear(controller)
	if phase == Phase.CLEARING:
		return _build(controller) if _is_clear(controller) else ""
	if _ticks < _Compat.SETTLING_TICKS:
		return ""
	_hold.release()
	if phase == Phase.PLACING:
		return _reset(controller)
	phase = Phase.DONE
	return ""


func cancel() -> void:
	_end_clearing()
	phase = Phase.DONE


func _clear(controller: Object) -> void:
	phase = Phase.CLEARING
	_ticks = 0
	_was_drawing = RenderingServer.render_loop_enabled
	# With only a part to reset, tweens and timers may belong to the rest of the game.
	if part != null or not _state.may_have_leftovers():
		return
	RenderingServer.render_loop_enabled = false  # The screen keeps its last picture.
	if _builds(controller) and not _state.do_timers_need_scene():
		controller.free_scene()
	_stop(false)
	_state.timers.start(_time_scale(controller))


# A tick's delta is fixed before any script runs, so a new time scale counts from the next.
func _is_clear(controller: Object) -> bool:
	if part == null and _state.timers.is_running:
		RenderingServer.render_loop_enabled = false
		_ticks = 0
		return false
	if not owns_engine:
		return true
	var is_due := Engine.time_scale == _time_scale(controller) or _ticks >= _MOST_WAITING_TICKS
	Engine.time_scale = _time_scale(controller)
	if not is_due:
		_stop(false)
	return is_due


func _end_clearing() -> void:
	if phase == Phase.CLEARING and part == null:
		_state.timers.stop()
		RenderingServer.render_loop_enabled = _was_drawing
	_hold.release()


func _build(controller: Object) -> String:
	_end_clearing()
	if owns_engine:
		_tree.paused = false
		_state.release_input(not has_player)
	if not _builds(controller):
		return _reset(controller)
	controller.free_scene()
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
