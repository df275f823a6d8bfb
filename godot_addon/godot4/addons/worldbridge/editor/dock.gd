@tool
extends VBoxContainer
## Check, Train, Watch and Export for the scene that is open. Each is one `worldbridge` command.

const _Chart = preload("chart.gd")
const _Command = preload("command.gd")
const _Nodes = preload("../scene/nodes.gd")
const _Warnings = preload("warnings.gd")

const _JOBS = {
	"Check": "Look for mistakes that would spoil training.",
	"Train": "Train this scene's agents. training/SCENE.yaml has the settings.",
	"Watch": "Watch the latest trained policy play.",
	"Export": "Put the latest trained policy in the game, which then needs no Python.",
}
const _VERDICT_COLORS = {
	"ok": &"success_color", "warn": &"warning_color", "FAIL": &"error_color", "error:": &"error_color"
}
const _FOLDER = "res://training"
const _MOST_LINES = 500
const _MOST_EPISODES = 1000

var buttons := {}
var steps := SpinBox.new()
var chart := _Chart.new()
var status := Label.new()
var warnings := Label.new()
var output := RichTextLabel.new()
var command := _Command.new()

var _undo_redo: EditorUndoRedoManager
var _progress := RegEx.create_from_string("^step (\\d+) of (\\d+): return (\\S+)")
var _check_columns := RegEx.create_from_string("^ +(\\S+(?: ends)?) +")
var _job := ""
var _scene_path := ""
var _can_save := false


func _init(undo_redo: EditorUndoRedoManager = null) -> void:
	_undo_redo = undo_redo
	name = "Worldbridge"
	var row := HBoxContainer.new()
	for job: String in _JOBS:
		var button := Button.new()
		button.text = job
		button.tooltip_text = _JOBS[job]
		button.size_flags_horizontal = SIZE_EXPAND_FILL
		button.pressed.connect(_on_pressed.bind(job))
		row.add_child(button)
		buttons[job] = button
	steps.prefix = "Steps:"
	steps.tooltip_text = "How long to train: the steps of all the agents together."
	steps.min_value = 1000
	steps.max_value = 100_000_000
	steps.step = 1000
	steps.value = 200_000
	for label: Label in [status, warnings]:
		label.autowrap_mode = TextServer.AUTOWRAP_WORD_SMART
		label.custom_minimum_size.x = 100
	warnings.max_lines_visible = 6
	warnings.mouse_filter = MOUSE_FILTER_PASS
	output.size_flags_vertical = SIZE_EXPAND_FILL
	output.scroll_following = true
	output.selection_enabled = true
	chart.hide()
	for child: Node in [row, steps, warnings, status, chart, output, command]:
		add_child(child)
	command.printed.connect(_on_printed)
	command.finished.connect(_on_finished)


## Lists the open scene's warnings, which the scene tree shows only for nodes with no script.
func update_warnings() -> void:
	var scene := EditorInterface.get_edited_scene_root()
	var found := PackedStringArray()
	var nodes := [] if scene == null else _Nodes.descendants(scene)
	for node: Node in nodes:
		var own := _Warnings.of(node) if node.get_script() != null else PackedStringArray()
		found.append_array(own)
		if not own.is_empty() or not warnings.text.is_empty():
			node.update_configuration_warnings()
	warnings.text = "\n".join(found)
	warnings.tooltip_text = warnings.text
	warnings.visible = not found.is_empty()
	warnings.add_theme_color_override(&"font_color", get_theme_color(&"warning_color", &"Editor"))
	if not command.is_running():
		var has_run := scene != null and _latest_run(scene.scene_file_path) != ""
		for job: String in buttons:
			buttons[job].disabled = scene == null or (job in ["Watch", "Export"] and not has_run)


func _on_pressed(job: String) -> void:
	if command.is_running():
		_stop()
		return
	var scene := EditorInterface.get_edited_scene_root()
	if scene == null or scene.scene_file_path == "":
		status.text = "Save the scene first."
		return
	EditorInterface.save_all_scenes()
	_job = job
	_scene_path = scene.scene_file_path
	_can_save = false
	output.clear()
	status.text = job + " is running."
	chart.visible = job == "Train" or (job != "Check" and not chart.points.is_empty())
	if job == "Train":
		chart.clear()
		_make_folder()
	for each: String in buttons:
		buttons[each].disabled = each != job
	buttons[job].text = "Stop"
	command.run(_arguments(job))


func _arguments(job: String) -> PackedStringArray:
	var project := ProjectSettings.globalize_path("res://")
	var world := "godot:" + project
	var scene := "scene=" + JSON.stringify(_scene_path)
	var runs := ProjectSettings.globalize_path(_runs_of(_scene_path))
	var run := ProjectSettings.globalize_path(_latest_run(_scene_path))
	match job:
		"Check":
			return ["check", world, "--set", scene]
		"Train":
			steps.apply()
			var files := ["--config", runs + ".yaml", "--output-dir", runs]
			return ["train", world, "--set", scene, "--steps=%d" % steps.value, "--stop-on-input"] + files
		"Watch":
			# The project may have moved since the run. An exported policy is greedy too.
			var moved := "env.launch=" + JSON.stringify(world)
			return ["play", run, "--set", moved, "--greedy", "--episodes=%d" % _MOST_EPISODES]
	var policy := "--name=" + _name_of(_scene_path)
	return ["godot", "export", run, "--project", project, policy, "--replace"]


# A second press does not wait for the run to be saved.
func _stop() -> void:
	if _can_save:
		_can_save = false
		status.text = "Saving the run."
		command.ask_to_stop()
	else:
		_job = ""
		command.kill()


func _on_printed(line: String) -> void:
	var progress := _progress.search(line)
	if progress != null:
		_can_save = _can_save or chart.points.is_empty()
		var numbers := progress.strings
		chart.add_point(int(numbers[1]), int(numbers[2]), float(numbers[3]))
		status.text = line[0].to_upper() + line.substr(1)
		return
	var first_word := line.get_slice(" ", 0)
	if _VERDICT_COLORS.has(first_word):
		output.push_color(get_theme_color(_VERDICT_COLORS[first_word], &"Editor"))
		output.add_text(first_word)
		output.pop()
		line = line.substr(first_word.length())
		if _job == "Check" and first_word != "error:":
			line = _check_columns.sub(line, " $1: ")
	output.add_text(line + "\n")
	if output.get_paragraph_count() > _MOST_LINES:
		output.remove_paragraph(0)


func _on_finished(succeeded: bool) -> void:
	for job: String in buttons:
		buttons[job].text = job
	if _job == "":
		status.text = "Stopped."
	elif not succeeded:
		status.text = _job + " failed."
	elif _job == "Export":
		_give_policy("res://policies/%s.tres" % _name_of(_scene_path))
	elif _job == "Train" and not chart.points.is_empty():
		status.text = "Trained to a return of %.2f." % chart.points[-1].y
	else:
		status.text = "Check passed." if _job == "Check" else "Done."
	update_warnings()


func _give_policy(path: String) -> void:
	EditorInterface.get_resource_filesystem().scan()
	status.text = "Wrote %s. Drag it onto an agent's Policy." % path
	var scene := EditorInterface.get_edited_scene_root()
	if scene == null or scene.scene_file_path != _scene_path:
		return
	var agents := _Nodes.agents(scene).filter(func(agent: Node) -> bool: return agent.control == 0)
	# A change to a node inside another scene's instance would not be saved with this one.
	if agents.is_empty() or agents.any(func(agent: Node) -> bool: return not _is_saved(agent, scene)):
		return
	var policy := ResourceLoader.load(path, "", ResourceLoader.CACHE_MODE_REPLACE)
	_undo_redo.create_action("Give the agents their policy", UndoRedo.MERGE_DISABLE, scene)
	for agent: Node in agents:
		_undo_redo.add_do_property(agent, &"policy", policy)
		_undo_redo.add_undo_property(agent, &"policy", agent.policy)
	_undo_redo.commit_action()
	status.text = "The agent has its policy. Play the scene to see it."


static func _is_saved(node: Node, scene: Node) -> bool:
	return node == scene or node.owner == scene or scene.is_editable_instance(node.owner)


static func _name_of(scene_path: String) -> String:
	var name_in_project := scene_path.trim_prefix("res://").get_basename()
	return RegEx.create_from_string("[^A-Za-z0-9_-]").sub(name_in_project, "_", true)


static func _runs_of(scene_path: String) -> String:
	return _FOLDER.path_join(_name_of(scene_path))


static func _latest_run(scene_path: String) -> String:
	var runs := _runs_of(scene_path)
	var latest := ""
	var latest_time := 0
	if DirAccess.dir_exists_absolute(runs):
		for folder: String in DirAccess.get_directories_at(runs):
			for file: String in DirAccess.get_files_at(runs.path_join(folder)):
				var path := runs.path_join(folder).path_join(file)
				if file.ends_with(".checkpoint") and FileAccess.get_modified_time(path) >= latest_time:
					latest = path
					latest_time = FileAccess.get_modified_time(path)
	return latest


# Only a new one is hidden from the editor's imports: another may be the game's own.
static func _make_folder() -> void:
	if not DirAccess.dir_exists_absolute(_FOLDER) and DirAccess.make_dir_absolute(_FOLDER) == OK:
		FileAccess.open(_FOLDER.path_join(".gdignore"), FileAccess.WRITE)
