extends Node
## Runs out the timers of `create_timer` while the game is held: Godot cannot list or stop them.
##
## Time runs fast until a frame in which no timer fires. The tree is unpaused only while it goes
## through its timers, so that those which wait out a pause count too, and no node or tween does.

## The timers that were due have fired, and may have started something else.
signal went_through

const _Compat = preload("../engine.gd")
const _Hold = preload("hold.gd")

const _FAST_TIME_SCALE = 100000.0
## A timer that is longer than this may be left.
const _LONGEST_SECONDS = 600.0
## Each timer may start another, and a loop does so for ever.
const _LONGEST_CHAIN = 32

var is_running := false

var _hold: _Hold
var _time_scale := 1.0
var _chain := 0
var _frames := 0
## How long no timer has fired: of those that run in frames, and of those that run in ticks.
var _quiet_seconds := []


func _init() -> void:
	_Compat.process_last(self)


func _ready() -> void:
	_hold = _Hold.new(get_tree())
	_switch(false)


func _process(delta: float) -> void:
	call_deferred("_unpause", delta, false)


#region Godot 4
func _physics_process(delta: float) -> void:
	call_deferred("_unpause", delta, true)
#endregion


## Call with the tree paused. It stays paused, and has [param time_scale] once this is done.
func start(time_scale: float) -> void:
	_time_scale = time_scale
	_chain = 0
	_restart_count()
	for node: Node in get_tree().root.get_children():
		if not node.is_ancestor_of(self):
			_hold.stop_nodes(node)
	_Compat.disconnect_timers(get_tree())
	Engine.time_scale = _FAST_TIME_SCALE
	_switch(true)


func stop() -> void:
	if is_running:
		_switch(false)
		_hold.release()
		Engine.time_scale = _time_scale


func _switch(on: bool) -> void:
	is_running = on
	set_process(on)
	set_physics_process(on)


# As a deferred call, this comes just before the tree goes through its timers.
func _unpause(delta: float, in_physics: bool) -> void:
	if not is_running or delta < 1.0:
		return
	get_tree().paused = false
	var ids := []
	_Compat.call_after_timers(self, "_pause", [delta, in_physics, ids], in_physics)
	ids.append_array([_next_id(), _next_id()])


func _pause(delta: float, in_physics: bool, ids: Array) -> void:
	if not is_running:
		return
	emit_signal("went_through")
	# Objects' ids go up evenly unless something else, such as a further timer, was made in between.
	var is_quiet: bool = _next_id() - ids[1] == ids[1] - ids[0]
	if is_quiet:
		_quiet_seconds[int(in_physics)] += delta
	else:
		_chain += 1
		_restart_count()
	_Hold.pause_tree(get_tree(), false)
	Engine.time_scale = _FAST_TIME_SCALE
	if in_physics:
		return
	_frames += int(is_quiet)
	var is_over: bool = _quiet_seconds.min() > _LONGEST_SECONDS
	if (is_over and _frames >= _Compat.FRAMES_TO_END_TIMERS) or _chain >= _LONGEST_CHAIN:
		stop()


func _restart_count() -> void:
	_frames = 0
	_quiet_seconds = [0.0, 0.0] if _Compat.HAS_PHYSICS_TIMERS else [0.0]


static func _next_id() -> int:
	return RefCounted.new().get_instance_id()
