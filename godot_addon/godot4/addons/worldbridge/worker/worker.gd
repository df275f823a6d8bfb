extends Node
## The Worldbridge autoload. It gives each RLEnvironment to a trainer or to a local controller.

const _Advice = preload("../scene/advice.gd")
const _AttachPort = preload("attach_port.gd")
const _Channel = preload("channel.gd")
const _Compat = preload("../engine.gd")
const _Connection = preload("connection.gd")
const _EngineState = preload("../scene/engine_state.gd")
const _LocalController = preload("../scene/local_controller.gd")
const _Nodes = preload("../scene/nodes.gd")
const _Pacer = preload("pacer.gd")
const _SceneController = preload("scene_controller.gd")
const _ScreenNotifiers = preload("../scene/screen_notifiers.gd")
const _ScriptErrors = preload("script_errors.gd")
const _Session = preload("session.gd")
const _Ticker = preload("../scene/ticker.gd")

const _CONNECT_MILLISECONDS = 10000

var _is_launched := false
var _session: _Session
var _ticker: _Ticker
var _state: _EngineState
var _notifiers: _ScreenNotifiers
## Null unless somebody watches.
var _pacer: _Pacer
var _port: _AttachPort
var _has_tried_port := false
var _environment: Variant = null
## A trainer that came as the last session was ending.
var _next_caller := []


func _enter_tree() -> void:
	_is_launched = OS.get_environment("WORLDBRIDGE_PORT") != ""
	if OS.get_environment("WORLDBRIDGE_BUILD_INFO") != "":
		var info := "%d %d" % [Engine.physics_ticks_per_second, int(OS.is_debug_build())]
		_Compat.write_private_file(OS.get_environment("WORLDBRIDGE_BUILD_INFO"), info)
	if _is_launched:
		_set_up()
		_connect_to_server()


func _exit_tree() -> void:
	if _port != null:
		_port.close()


## Called by each RLEnvironment as it enters the tree.
func add_environment(environment: Node) -> void:
	_set_up()
	if _is_launched or _session != null or environment._has_controller:
		return
	_environment = environment
	add_child(_LocalController.new(environment, _state))
	_state.remember_lasting_nodes_soon()


## Called while a session with a window waits. Returns false if that session has ended.
func while_waiting() -> bool:
	_Compat.keep_window_alive()
	var caller := [] if _port == null else _port.poll()
	if caller.is_empty():
		return true
	# A trainer that closes one session and opens the next can be heard in either order.
	for _wait: int in 20:
		if _session.channel.is_abandoned():
			_next_caller = caller
			return false
		OS.delay_msec(10)
	_AttachPort.refuse(caller[0], "this scene already has a trainer, and takes one at a time.")
	return true


func tick() -> void:
	if _pacer != null:
		_pacer.tick(self, _notifiers.needs_renderer)
	if _session == null:
		_tick_without_trainer()
	elif not _session.serve():
		_end_session()


func _set_up() -> void:
	if _state != null:
		return
	_Compat.size_headless_window(get_tree())
	_state = _EngineState.new()
	_notifiers = _ScreenNotifiers.new()
	_ticker = _Ticker.new(self)
	for node: Node in [_state, _notifiers, _ticker]:
		add_child(node)
	_notifiers.set_active(_is_launched or not _Compat.has_display())


func _tick_without_trainer() -> void:
	if not _has_tried_port and is_instance_valid(_environment):
		_open_port_if_asked()
	if _port == null or _pacer.is_probing():
		return
	var caller := _port.poll() if _next_caller.is_empty() else _next_caller
	_next_caller = []
	if not caller.is_empty():
		_attach(caller[0], caller[1])


func _open_port_if_asked() -> void:
	var asked := OS.get_environment("WORLDBRIDGE_LISTEN")
	if asked == "" and (_environment.attach_port == 0 or not OS.has_feature("editor")):
		_environment = null
		return
	_has_tried_port = true
	var port := _AttachPort.new()
	var problem := port.open(int(asked) if asked != "" else _environment.attach_port)
	if problem != "":
		push_warning("No trainer can attach: " + problem)
		return
	_port = port
	_pacer = _Pacer.new()
	_pacer.start_probing()


func _attach(connection: _Connection, request: PackedByteArray) -> void:
	var scene := get_tree().current_scene
	var environments := [] if scene == null else _Nodes.environments(scene)
	if environments.is_empty():
		_AttachPort.refuse(connection, "the scene that is playing has no RLEnvironment.")
	elif not _pacer.is_in_step:
		var text := "the game follows the clock, so its _process and timers would depend on the "
		text += "trainer's speed. Start it with --fixed-fps %d: in the editor, put that in the "
		text += "project setting Main Run Args."
		_AttachPort.refuse(connection, text % Engine.physics_ticks_per_second)
	elif not OS.is_debug_build() and OS.get_environment("WORLDBRIDGE_ALLOW_RELEASE") == "":
		var way_out := "Export with debug, or start it with WORLDBRIDGE_ALLOW_RELEASE=1."
		_AttachPort.refuse(connection, "a release export hides script errors. " + way_out)
	else:
		for child: Node in get_children():
			if child is _LocalController:
				child.stop()
		_pacer.speed = maxi(environments[0].attach_speed, 1)
		_notifiers.set_active(true)
		_start_session(connection, scene.scene_file_path, null, _ScriptErrors.new(""))
		_session.channel.on_wait = self
		_session.handle(request)


func _connect_to_server() -> void:
	var errors := _ScriptErrors.new(OS.get_environment("WORLDBRIDGE_ERRORS"))
	var peer := StreamPeerTCP.new()
	peer.connect_to_host("127.0.0.1", int(OS.get_environment("WORLDBRIDGE_PORT")))
	var due := Time.get_ticks_msec() + _CONNECT_MILLISECONDS
	while _Compat.status(peer) == StreamPeerTCP.STATUS_CONNECTING and Time.get_ticks_msec() < due:
		OS.delay_msec(1)
	if _Compat.status(peer) != StreamPeerTCP.STATUS_CONNECTED:
		printerr("worldbridge: the server that started this game does not answer.")
		get_tree().quit(1)
		return
	var connection := _Connection.new(peer)
	connection.send(OS.get_environment("WORLDBRIDGE_SECRET").to_utf8_buffer())
	for variable: String in ["WORLDBRIDGE_PORT", "WORLDBRIDGE_SECRET"]:
		OS.set_environment(variable, "")  # They are not for programs that the game starts.
	var draws := OS.get_environment("WORLDBRIDGE_DRAWS")
	if draws != "" and not _Compat.has_display():
		var text := "worldbridge: this build of Godot has no display. Name one that can draw with %s."
		push_error(text % _Advice.setting("godot", "PATH"))
	var scene := OS.get_environment("WORLDBRIDGE_SCENE")
	if scene == "":
		scene = ProjectSettings.get_setting("application/run/main_scene")
	var keys := OS.get_environment("WORLDBRIDGE_OBSERVE")
	_start_session(connection, scene, null if keys == "" else keys.split("\n", false), errors)
	if draws != "":
		_Compat.disable_vsync()
	if draws == "window":
		_pacer = _Pacer.new()
		_session.channel.on_wait = self


func _start_session(
	connection: _Connection, path: String, observe: Variant, errors: _ScriptErrors
) -> void:
	var scene := _SceneController.new(_state, _ticker, path, observe)
	_session = _Session.new(_Channel.new(connection), scene, errors, get_tree())


func _end_session() -> void:
	var scene: _SceneController = _session.scene
	_session = null
	_ticker.set_late(false)
	if _is_launched:
		get_tree().quit()
	else:
		_pacer.speed = 1
		_notifiers.set_active(not _Compat.has_display())
		scene.leave()
