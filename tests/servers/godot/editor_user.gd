@tool
extends EditorPlugin
## Uses the editor as a person would, and prints what it shows after "out".


func _ready() -> void:
	await get_tree().create_timer(1).timeout
	while EditorInterface.get_resource_filesystem().is_scanning():
		await get_tree().process_frame
	EditorInterface.open_scene_from_path("res://main.tscn")
	await get_tree().create_timer(0.5).timeout
	var dock := EditorInterface.get_base_control().find_child("Worldbridge", true, false)
	var scene := EditorInterface.get_edited_scene_root()
	var environment := _add(RLEnvironment.new(), scene)
	_report_warnings(dock)
	var agent := _add(RLAgent2D.new(), scene.get_node("Player"))
	_report_warnings(dock)
	var compass := _add(RLRelativePosition2D.new(), agent)
	var rays := _add(RLRayFan2D.new(), agent)
	rays.groups = PackedStringArray(["sawz"])
	await _choose(agent, "input_actions", ["move_left", "move_right"])
	await _choose(agent, "reward_sources", ["../..:score"])
	await _choose(agent, "end_signals", ["..:died"])
	_report_warnings(dock)
	compass.target = compass.get_path_to(scene.get_node("Coin"))
	rays.groups = PackedStringArray()
	environment.max_steps = 20
	_report_warnings(dock)
	_report([agent.input_actions, agent.reward_sources, agent.end_signals])
	_report(rays.get_child(0, true)._lines.size())
	EditorInterface.mark_scene_as_unsaved()
	dock.steps.value = 3000
	for job: String in ["Check", "Train", "Export"]:
		dock.buttons[job].pressed.emit()
		await dock.command.finished
		_report([dock.status.text, dock.output.get_parsed_text()])
	_report([dock.chart.points.size(), agent.policy.resource_path])
	for port: int in [0, 11010]:
		environment.attach_port = port
		EditorInterface.save_scene()
		for plugin: Node in get_parent().get_children():
			if plugin.get_script() == load("res://addons/worldbridge/editor/plugin.gd"):
				_report(plugin._run_scene("res://main.tscn", []))
	get_tree().quit()


func _add(node: Node, parent: Node) -> Node:
	node.name = node.get_script().get_global_name()
	parent.add_child(node)
	node.owner = EditorInterface.get_edited_scene_root()
	return node


func _choose(agent: Node, setting: String, entries: Array) -> void:
	EditorInterface.edit_node(agent)
	await get_tree().create_timer(0.3).timeout
	for editor: Node in EditorInterface.get_inspector().find_children("", "EditorProperty", true, false):
		if editor.get_edited_property() != setting:
			continue
		editor.menu.about_to_popup.emit()
		for popup: PopupMenu in editor.menu.find_children("", "PopupMenu", true, false):
			for index: int in popup.item_count:
				if popup.get_item_metadata(index) in entries:
					popup.index_pressed.emit(index)


func _report_warnings(dock: Node) -> void:
	dock.update_warnings()
	_report(dock.warnings.text)


func _report(value: Variant) -> void:
	print("out ", JSON.stringify(value))
