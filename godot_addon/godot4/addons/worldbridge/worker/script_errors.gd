extends RefCounted
## Notices script errors, which GDScript cannot catch, by reading the file that Godot logs them to.
## It also keeps Godot's logs from growing without end.

const _Compat = preload("../engine.gd")
const _ProjectFiles = preload("../scene/project_files.gd")

const MAX_LOG_BYTES = 8 * 1024 * 1024
## The server that launched the game empties the log when it reads this line.
const EMPTY_LOG_REQUEST = "worldbridge: the log is full"

const _SCRIPT_MARK = "SCRIPT ERROR: "
const _ADDON_MARK = "ERROR: worldbridge: "
const _COLOR = "\\x1b\\[[0-9;]*m"
## An error whose message goes on with the frames of a .NET stack.
const _EXCEPTION = (
	"(?m)^(?:USER )?ERROR: (?:Unhandled [eE]xception:?\\s*)?(.*)\\n"
	+ "(?:(?!\\s*at: |[A-Z ]*ERROR: ).*\\n)*?\\s+at [\\w.<>+`|]+ ?\\("
)
const _FRAME = " in (.+\\.cs):(?:line )?(\\d+)"
const _NO_TRANSFORM = "\"(global_)?(position|rotation\\w*|transform|scale|basis|look_at)\\W"
const _NO_BODY = "\"(velocity|linear_velocity|move_and_slide|move_and_collide|is_on_floor)\\W"
const _MOST_TEXT = 4000
const _CALLS_BETWEEN_SIZE_CHECKS = 64
const _MILLISECONDS_TO_EMPTY = 20000

## The last report in full, with any that followed it.
var details := ""

var _file: Variant = null
var _is_launched := false
var _seen := 0
var _calls := 0
var _engine_log: Variant = null
var _engine_log_start := 0


## [param path] is the file that standard error goes to. Without one, Godot's own log is read.
func _init(path: String) -> void:
	_is_launched = path != ""
	if _Compat.log_path() != "":
		_engine_log = _Compat.open_file(_Compat.log_path())
	_file = _Compat.open_file(path) if _is_launched else _engine_log
	if _file != null and not _is_launched:
		_seen = _file.get_length()


func can_see_errors() -> bool:
	return _file != null


## The first error since the last call, with its script and line, or "".
func take() -> String:
	if _file == null:
		return ""
	_file.seek_end()
	var length: int = _file.get_position()
	var error := ""
	if length > _seen:
		_file.seek(_seen)
		error = _find_error(_file.get_buffer(length - _seen).get_string_from_utf8())
		_seen = length
		if _is_launched and length > MAX_LOG_BYTES:
			_have_log_emptied()
	_calls += 1
	if _calls % _CALLS_BETWEEN_SIZE_CHECKS == 0 and _engine_log != null:
		_trim_engine_log()
	return error


func _have_log_emptied() -> void:
	printerr(EMPTY_LOG_REQUEST)
	var due := Time.get_ticks_msec() + _MILLISECONDS_TO_EMPTY
	while _file.get_length() >= _seen and Time.get_ticks_msec() < due:
		OS.delay_msec(2)
	if _file.get_length() < _seen:
		_seen = 0


# Godot goes on writing where it was, so what is cut off becomes a hole that takes no disk.
func _trim_engine_log() -> void:
	var length: int = _engine_log.get_length()
	if length - _engine_log_start > MAX_LOG_BYTES:
		_engine_log_start = length
		_Compat.write_private_file(_Compat.log_path(), "")


func _find_error(logged: String) -> String:
	if not "ERROR" in logged:
		return ""
	# macOS colours even a file.
	var text := _ProjectFiles.regex(_COLOR).sub(logged, "", true).replace("\r", "")
	var exception := _ProjectFiles.regex(_EXCEPTION).search(text)
	var script_at := _position(text.find(_SCRIPT_MARK), text)
	var addon_at := _position(text.find(_ADDON_MARK), text)
	var exception_at := text.length() if exception == null else exception.get_start()
	details = ""
	if addon_at < script_at and addon_at < exception_at:
		return text.substr(addon_at + _ADDON_MARK.length(), _MOST_TEXT).get_slice("\n", 0)
	if exception_at < script_at:
		details = text.substr(exception_at, _MOST_TEXT)
		var frame := _ProjectFiles.regex(_FRAME).search(details)
		var where := "" if frame == null else " in %s:%s" % [frame.get_string(1), frame.get_string(2)]
		return "C# exception%s: %s" % [where, exception.get_string(1).strip_edges()]
	if script_at == text.length():
		return ""
	details = text.substr(script_at, _MOST_TEXT)
	var lines := details.trim_prefix(_SCRIPT_MARK).split("\n")
	var place := lines[1].strip_edges().trim_prefix("at:").strip_edges() if lines.size() > 1 else ""
	var advice := _advice(lines[0], place)
	if advice != "":
		details = ""
	return "script error in %s: %s%s" % [place, lines[0].strip_edges(), advice]


# For a script that takes its RLAgent for a Node2D, a Node3D or a body.
static func _advice(message: String, place: String) -> String:
	var path := _ProjectFiles.regex("res://[^:]+").search(place)
	var file: Variant = null if path == null else _Compat.open_file(path.get_string())
	if file == null or not ("declared" in message or "not found in base self" in message):
		return ""
	var found := _ProjectFiles.regex("\\bextends\\s+(RL\\w+)").search(file.get_as_text())
	var base := "" if found == null else found.get_string(1)
	if base != "" and _ProjectFiles.regex(_NO_BODY).search(message) != null:
		return " An %s is not a body: make it the body's child, and use get_parent()." % base
	if base == "" or _ProjectFiles.regex(_NO_TRANSFORM).search(message) == null:
		return ""
	if base == "RLAgent":
		return " For an agent with a transform, extend RLAgent2D or RLAgent3D."
	return " An %s has no such transform: use that of a 2D or 3D child." % base


static func _position(found: int, text: String) -> int:
	return text.length() if found < 0 else found
