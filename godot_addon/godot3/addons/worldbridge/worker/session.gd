extends Reference
## One trainer's use of the scene: reads each request and sees that it gets exactly one response.

enum Call { STEP = 1, RESET, OPEN, CONFIGURE, GET_DATA, RENDER, GET_STATE, SET_STATE }

const _Advice = preload("../scene/advice.gd")
const _Compat = preload("../engine.gd")
const _Episodes = preload("episodes.gd")
const _Queries = preload("queries.gd")
const _Connection = preload("connection.gd")
const _Messages = preload("messages.gd")
const _ValueReader = preload("value_reader.gd")
const _ValueWriter = preload("value_writer.gd")
const _Wire = preload("wire.gd")

var channel
var scene

var _errors
var _root: Viewport
var _episodes: _Episodes
var _queries
var _reader = _ValueReader.new()
var _is_open := false
var _is_opening := false
var _wants_lane := false
var _renders := false


func _init(its_channel, its_scene, script_errors, tree: SceneTree) -> void:
	channel = its_channel
	scene = its_scene
	_errors = script_errors
	_root = tree.root
	_episodes = _Episodes.new(scene, tree)
	_queries = _Queries.new(scene)


## Call once in each physics tick. It answers requests until one needs the tick to run.
## Returns false when the session is over.
func serve() -> bool:
	if _is_opening:
		_reply(_finish_opening())
	elif _episodes.is_running:
		var response = _episodes.tick()
		if response == null and _episodes.is_running:
			return true
		_reply(response)
	while not (_episodes.is_running or _is_opening):
		var request = channel.receive()
		if request == null:
			return false
		if request is PoolByteArray and _episodes.is_usual_step(request):
			var refusal = _episodes.step_as_usual(request)
			if not _episodes.is_running:
				_reply(refusal)
		else:
			handle(request)
	return true


func handle(request) -> void:
	_reply(_answer(request))


func _reply(response) -> void:
	if response == null and (_episodes.is_running or _is_opening):
		return
	var script_error: String = _errors.take()
	if script_error != "":
		response = _Messages.error(_Messages.Fault.WORLD, script_error, _errors.details)
		_episodes.abandon()
	elif response == null or response.empty():
		response = _Messages.error(_Messages.Fault.WORLD, "a script did not run to its end.")
		_episodes.abandon()
	channel.send(response)


func _answer(request):
	if request is int:
		var text := "the request is %d MiB, past the limit of %d MiB for a Godot scene."
		return _invalid(text % [request >> 20, _Connection.MAX_REQUEST_BYTES >> 20])
	var calls = _Wire.read(request)
	if calls == null or calls.size() != 1 or calls.keys()[0] & 7 != 2:
		return _invalid("the request is malformed.")
	var number: int = calls.keys()[0] >> 3
	var fields = _Wire.read(_Wire.get_bytes(calls, number))
	if fields == null:
		return _invalid("the request is malformed.")
	if _is_open == (number == Call.OPEN):
		return _invalid("a session has one `open`, as its first request.")
	match number:
		Call.STEP:
			return _episodes.step(fields)
		Call.RESET:
			return _reset(fields)
		Call.OPEN:
			return _open(fields)
		Call.CONFIGURE:
			return _configure(fields)
		Call.GET_DATA:
			return _get_data(fields)
		Call.RENDER:
			return _queries.render(_root if _renders else null)
		Call.GET_STATE, Call.SET_STATE:
			return _invalid("a Godot scene cannot save or restore its state.")
	return _invalid("%s does not know request %d. Upgrade the addon." % [_Messages.SOFTWARE, number])


func _open(fields: Dictionary):
	var version: int = _Wire.get_integer(fields, 1)
	if version != _Messages.PROTOCOL_VERSION:
		var text := "the client speaks protocol version %d, and %s speaks version %d. Upgrade %s."
		var is_newer := version > _Messages.PROTOCOL_VERSION
		var side := "the addon with `worldbridge godot install`" if is_newer else "the client"
		text = text % [version, _Messages.SOFTWARE, _Messages.PROTOCOL_VERSION, side]
		return _Messages.error(_Messages.Fault.REFUSED, text)
	var render_mode := _Wire.get_bytes(fields, 3).get_string_from_utf8()
	_renders = render_mode == "rgb_array"
	if not render_mode in ["", "human", "rgb_array"]:
		var text := "a Godot scene has no render mode '%s'. Use 'human' or 'rgb_array'."
		return _invalid(text % render_mode)
	if render_mode != "" and not _Compat.has_display():
		var text := "rendering needs a display, and this Godot is headless. Name one that draws: %s."
		return _invalid(text % _Advice.setting("godot", "PATH"))
	if not _errors.can_see_errors():
		var unseen := "script errors would go unseen: turn on the project setting Enable File Logging."
		return _Messages.error(_Messages.Fault.REFUSED, unseen)
	channel.spins = _Wire.get_integer(fields, 6) == 0
	_wants_lane = not _Wire.get_bytes(fields, 4).empty()
	# The spaces are those of the first observation, so opening is a reset.
	var problem: String = scene.load_scene()
	if problem != "":
		return _Messages.error(_Messages.Fault.WORLD, problem)
	_is_opening = true
	return null


func _finish_opening():
	var problem: String = scene.continue_reset()
	if problem == "" and scene.is_resetting():
		return null
	_is_opening = false
	if problem == "":
		problem = scene.find_spaces()
	if problem != "":
		_episodes.abandon()
		return _Messages.error(_Messages.Fault.WORLD, problem)
	var writer = _ValueWriter.new()
	var parameters = writer.encode(scene.parameters.starting)
	if parameters == null:
		problem = "the world's parameters cannot be sent: %s." % writer.problem
		return _Messages.error(_Messages.Fault.WORLD, problem)
	var keys: Array = _queries.data_keys()
	var description = _Messages.description(scene, parameters, keys, _Compat.has_display())
	_is_open = true
	_episodes.abandon()
	randomize()  # Or every session whose first reset has no seed would play the same episodes.
	return _Messages.opened(description, channel.offer_lane() if _wants_lane else PoolByteArray())


func _reset(fields: Dictionary):
	var arguments = _read_value(_Wire.get_bytes(fields, 2), null)
	if _reader.problem != "":
		return _invalid("options %s." % _reader.problem)
	var worlds := _Wire.get_all(fields, 1)
	var slots = _Wire.get_integers(fields, 3)
	if slots and worlds.empty() and scene.registry.trained.size() > 1:
		return _episodes.restart(slots, arguments)
	var world = _Wire.read(worlds[0]) if worlds.size() == 1 else null
	if world == null or _Wire.get_integer(world, 1) != 0 or slots == null or slots:
		return _invalid("a reset must name world 0, the only one in this session.")
	_episodes.reset(_Wire.get_integer(world, 2, null), arguments)
	return null


func _configure(fields: Dictionary):
	var given = _read_value(_Wire.get_bytes(fields, 1), {})
	if _reader.problem != "":
		return _invalid("a parameter %s." % _reader.problem)
	return _queries.configure(given, _Wire.get_integer(fields, 2) != 0)


func _get_data(fields: Dictionary):
	var keys := []
	for key in _Wire.get_all(fields, 1):
		keys.append(_Wire.to_text(key))
		if keys[-1] == null:
			return _invalid("a key is not text that Godot can hold.")
	return _queries.get_data(keys)


func _read_value(bytes: PoolByteArray, absent):
	_reader.problem = ""
	return absent if bytes.empty() else _reader.decode(bytes)


static func _invalid(message: String) -> PoolByteArray:
	return _Messages.error(_Messages.Fault.INVALID, message)
