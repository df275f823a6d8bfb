@tool
extends Node
## Runs the `worldbridge` command, one call at a time, and passes on what it prints.

signal printed(line: String)
signal finished(succeeded: bool)

## The editor setting that names the command. Empty means the one that installed the addon.
const SETTING = "worldbridge/command"

const _INSTALLER_FILE = "res://.godot/worldbridge-python"

var _process_id := 0
var _stdin: FileAccess
var _readers: Array[Thread] = []


func _ready() -> void:
	var settings := EditorInterface.get_editor_settings()
	if not settings.has_setting(SETTING):
		settings.set_setting(SETTING, "")
	settings.add_property_info(
		{"name": SETTING, "type": TYPE_STRING, "hint": PROPERTY_HINT_GLOBAL_FILE}
	)
	set_process(false)


func _process(_delta: float) -> void:
	if _readers.any(func(reader: Thread) -> bool: return reader.is_alive()):
		return
	if not OS.is_process_running(_process_id):
		var code := OS.get_process_exit_code(_process_id)
		_clean_up()
		finished.emit.call_deferred(code == 0)  # After the last lines, which are deferred too.


func _exit_tree() -> void:
	kill()


func is_running() -> bool:
	return _process_id != 0


func run(arguments: PackedStringArray) -> void:
	var words := _find_command() + arguments
	if OS.get_environment("GODOT4").is_empty():
		OS.set_environment("GODOT4", OS.get_executable_path())
	OS.set_environment("PYTHONIOENCODING", "utf-8")
	var started := OS.execute_with_pipe(words[0], words.slice(1)) if _exists(words[0]) else {}
	if started.is_empty():
		var text := "error: cannot run %s. Install worldbridge, and name its command in the editor "
		printed.emit(text % words[0] + "setting Worldbridge > Command.")
		finished.emit(false)
		return
	_process_id = started["pid"]
	_stdin = started["stdio"]
	for pipe: FileAccess in [started["stdio"], started["stderr"]]:
		_readers.append(Thread.new())
		_readers[-1].start(_read.bind(pipe))
	set_process(true)


## Asks a command that was given --stop-on-input to save and stop.
func ask_to_stop() -> void:
	_stdin.store_line("")


func kill() -> void:
	if is_running():
		OS.kill(_process_id)
		_clean_up()
		finished.emit.call_deferred(false)


func _clean_up() -> void:
	for reader: Thread in _readers:
		reader.wait_to_finish()
	_readers.clear()
	_process_id = 0
	_stdin = null
	set_process(false)


func _read(pipe: FileAccess) -> void:
	var line := PackedByteArray()
	while true:
		var byte := pipe.get_buffer(1)
		if byte.is_empty() or byte[0] == 10:
			if not line.is_empty():
				printed.emit.call_deferred(line.get_string_from_utf8().strip_edges(false))
			if byte.is_empty():
				return
			line = PackedByteArray()
		else:
			line.append(byte[0])


static func _find_command() -> PackedStringArray:
	var chosen: String = EditorInterface.get_editor_settings().get_setting(SETTING)
	if chosen != "":
		return [chosen]
	if FileAccess.file_exists(_INSTALLER_FILE):
		var python := FileAccess.get_file_as_string(_INSTALLER_FILE)
		if FileAccess.file_exists(python):
			return [python, "-P", "-m", "worldbridge"]
	return ["worldbridge"]


static func _exists(program: String) -> bool:
	var is_windows := OS.get_name() == "Windows"
	for folder: String in OS.get_environment("PATH").split(";" if is_windows else ":"):
		if FileAccess.file_exists(folder.path_join(program) + (".exe" if is_windows else "")):
			return true
	return FileAccess.file_exists(program)
