extends Node
## Does the work of VisibleOnScreenNotifiers and enablers, which Godot leaves to its renderer.
##
## With no renderer they never fire, and with one they fire only in the frames that it draws. So
## they are worked out here, after each frame's _process, and fire before the next physics tick.

const _Advice = preload("advice.gd")
const _Compat = preload("../engine.gd")
const _ProjectFiles = preload("project_files.gd")

const _ENABLED_MODES = [PROCESS_MODE_INHERIT, PROCESS_MODE_ALWAYS, PROCESS_MODE_WHEN_PAUSED]

## The game calls is_on_screen(), which only the renderer answers, so every frame must be drawn.
var needs_renderer := false

var _is_active := false
## Whether each notifier is on the screen.
var _on_screen := {}
var _changed := []
var _checked_scripts := {}
var _has_notifiers := false
var _call_site := ""


func _init() -> void:
	_Compat.process_last(self)


# Before the tickers connect, so that an observation follows these signals.
func _enter_tree() -> void:
	get_tree().physics_frame.connect(_notify)


func _ready() -> void:
	set_process(_has_notifiers)


func _process(_delta: float) -> void:
	for notifier: Node in _on_screen:
		var is_seen := _is_seen_2d(notifier) if notifier is Node2D else _is_seen_3d(notifier)
		if is_seen != _on_screen[notifier]:
			_on_screen[notifier] = is_seen
			_changed.append(notifier)


## Takes over the notifiers that enter the tree from now on, or stops doing so.
func set_active(active: bool) -> void:
	if active and not _is_active:
		get_tree().node_added.connect(_on_node_added)
		get_tree().node_removed.connect(_on_node_removed)
	elif _is_active and not active:
		get_tree().node_added.disconnect(_on_node_added)
		get_tree().node_removed.disconnect(_on_node_removed)
		_on_screen.clear()
	_is_active = active


func _notify() -> void:
	while not _changed.is_empty():
		var notifier: Variant = _changed.pop_front()
		if not is_instance_valid(notifier) or not _on_screen.has(notifier):
			continue
		var is_seen: bool = _on_screen[notifier]
		notifier.emit_signal(&"screen_entered" if is_seen else &"screen_exited")
		if is_instance_valid(notifier) and "enable_node_path" in notifier:
			var node: Node = notifier.get_node_or_null(notifier.enable_node_path)
			if node != null:
				node.process_mode = _ENABLED_MODES[notifier.enable_mode] if is_seen else PROCESS_MODE_DISABLED


func _on_node_added(node: Node) -> void:
	var script: Variant = node.get_script()
	if script != null and not _checked_scripts.has(script):
		_check_script(script)
	if not (node is VisibleOnScreenNotifier2D or node is VisibleOnScreenNotifier3D):
		return
	if not _has_notifiers:
		_has_notifiers = true
		set_process(true)
	if _call_site != "":
		_require_renderer()
	if not needs_renderer:
		_on_screen[node] = false
		_set_native(node, false)


func _on_node_removed(node: Node) -> void:
	if _has_notifiers:
		_on_screen.erase(node)


func _check_script(script: Script) -> void:
	_checked_scripts[script] = true
	var line := _ProjectFiles.line_with(script.source_code, "\\b(is_on_screen|IsOnScreen)\\s*\\(")
	if line > 0 and not script.resource_path.begins_with("res://addons/worldbridge"):
		_call_site = "%s:%d" % [script.resource_path, line]
		if _has_notifiers:
			_require_renderer()
	elif script.get_base_script() != null:
		_check_script(script.get_base_script())


func _require_renderer() -> void:
	if _Compat.has_display():
		needs_renderer = true
		RenderingServer.render_loop_enabled = true
		for notifier: Node in _on_screen:
			_set_native(notifier, true)
		_on_screen.clear()
		return
	var text := "worldbridge: %s calls is_on_screen(), which is always false with no renderer. Use "
	text += "the signals screen_entered and screen_exited, or draw the game with %s."
	push_error(text % [_call_site, _Advice.setting("headless", false)])


static func _set_native(notifier: Node, on: bool) -> void:
	if notifier is Node3D:
		RenderingServer.instance_set_base(notifier.get_instance(), notifier.get_base() if on else RID())
	elif on:
		notifier.rect = notifier.rect
	else:
		var item: RID = notifier.get_canvas_item()
		RenderingServer.canvas_item_set_visibility_notifier(item, false, Rect2(), Callable(), Callable())


static func _is_seen_2d(notifier: VisibleOnScreenNotifier2D) -> bool:
	var area := notifier.get_global_transform_with_canvas() * notifier.rect
	return notifier.get_viewport_rect().intersects(area, true) and notifier.is_visible_in_tree()


static func _is_seen_3d(notifier: VisibleOnScreenNotifier3D) -> bool:
	var camera := notifier.get_viewport().get_camera_3d()
	if camera == null or not notifier.is_visible_in_tree() or not camera.cull_mask & notifier.layers:
		return false
	var box := notifier.global_transform * notifier.aabb
	var center := box.get_center()
	for plane: Plane in camera.get_frustum():
		if plane.distance_to(center) >= plane.normal.abs().dot(box.size) / 2:
			return false
	return true
