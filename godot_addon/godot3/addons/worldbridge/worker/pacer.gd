extends Reference
## Keeps a game that runs under --fixed-fps, and so never waits, to the clock for a viewer.

const _Compat = preload("../engine.gd")

const _PROBED_TICKS = 6
const _MICROSECONDS_BETWEEN_DRAWS = 15000

## How many times faster than real time the game may run.
var speed := 1
## Whether every frame has exactly one physics tick, once [method is_probing] is false.
var is_in_step := true

var _due := 0
var _drawn := 0
var _probes_left := 0
var _last_frame := -1


## Starts to find out whether the game was started with --fixed-fps at its physics rate.
func start_probing() -> void:
	_probes_left = _PROBED_TICKS


func is_probing() -> bool:
	return _probes_left > 0


## Call once in each tick.
func tick(node: Node, draws_every_frame: bool) -> void:
	if _probes_left > 0:
		_probe(node)
	elif is_in_step:
		var length := 1000000 / (Engine.iterations_per_second * speed)
		var now := Time.get_ticks_usec()
		_due = int(max(_due + length, now - length))
		if _due > now:
			OS.delay_usec(_due - now)
		var draws := draws_every_frame or speed == 1 or now - _drawn > _MICROSECONDS_BETWEEN_DRAWS
		VisualServer.render_loop_enabled = draws
		_drawn = now if draws else _drawn


# Godot does not tell its own flags. A game that follows the clock makes up for a delay.
func _probe(node: Node) -> void:
	var frame := Engine.get_idle_frames()
	if _last_frame < 0:
		OS.delay_msec(4000 / Engine.iterations_per_second)
	elif frame != _last_frame + 1:
		is_in_step = false
	_last_frame = frame
	_probes_left -= 1
	if _probes_left == 0 and is_in_step:
		is_in_step = is_equal_approx(node.get_process_delta_time(), node.get_physics_process_delta_time())
	if _probes_left == 0 and is_in_step:
		_Compat.disable_vsync()
