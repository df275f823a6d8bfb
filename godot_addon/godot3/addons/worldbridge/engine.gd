extends Reference
## The calls that differ between Godot 4 and Godot 3 by more than a name. This is Godot 3's side.

## The physics ticks after a reset until areas know what overlaps them.
const SETTLING_TICKS = 2
## Whether a timer of `create_timer` can run in physics ticks.
const HAS_PHYSICS_TIMERS = false
## The frames until a timer has fired, and what it gave to queue_free is gone.
const FRAMES_TO_END_TIMERS = 2
## The group of the nodes that draw sensors, which no picture for an agent may show.
const SENSOR_VIEWS = "worldbridge_sensor_views"
const TYPE_NAMES = [
	"Nil", "bool", "int", "float", "String", "Vector2", "Rect2", "Vector3", "Transform2D", "Plane",
	"Quat", "AABB", "Basis", "Transform", "Color", "NodePath", "RID", "Object", "Dictionary",
	"Array", "PoolByteArray", "PoolIntArray", "PoolRealArray", "PoolStringArray",
	"PoolVector2Array", "PoolVector3Array", "PoolColorArray",
]


static func slice(bytes: PoolByteArray, start: int, end: int) -> PoolByteArray:
	return bytes.subarray(start, end - 1) if end > start else PoolByteArray()


static func float_bytes(floats: PoolRealArray) -> PoolByteArray:
	# Godot's own serialisation is a type and a count, then the floats.
	return slice(var2bytes(floats), 8, 8 + 4 * floats.size())


static func to_floats(bytes: PoolByteArray) -> PoolRealArray:
	var head := StreamPeerBuffer.new()
	head.put_u32(TYPE_REAL_ARRAY)
	head.put_u32(bytes.size() / 4)
	return bytes2var(head.data_array + bytes)


static func split(floats: PoolRealArray, size: int) -> Array:
	var all := Array(floats)
	var rows := []
	for start in range(0, all.size(), size):
		rows.append(PoolRealArray(all.slice(start, start + size - 1)))
	return rows


static func has_nan(floats: PoolRealArray) -> bool:
	return not floats == floats


## The numbers in a vector, a colour or a quaternion, or null for anything else.
static func components(value):
	match typeof(value):
		TYPE_VECTOR2:
			return [value.x, value.y]
		TYPE_VECTOR3:
			return [value.x, value.y, value.z]
		TYPE_QUAT:
			return [value.x, value.y, value.z, value.w]
		TYPE_COLOR:
			return [value.r, value.g, value.b, value.a]
	return null


static func type_name(value) -> String:
	return TYPE_NAMES[typeof(value)]


static func is_text(value) -> bool:
	return value is String


static func is_list(value) -> bool:
	return typeof(value) >= TYPE_ARRAY


static func typed_like(value, _like):
	return value  # Godot 3's collections have no element types.


## Godot 3's arrays have no element type, so one that starts with a vector is taken to hold those.
static func element_of(array: Array):
	return array[0] if array and (array[0] is Vector2 or array[0] is Vector3) else null


static func open_file(path: String):
	var file := File.new()
	return file if file.open(path, File.READ) == OK else null


## Every file below a folder, but for hidden ones and those that Godot is told to ignore.
static func list_files(folder: String) -> Array:
	var found := []
	var directory := Directory.new()
	if directory.open(folder) != OK or directory.file_exists(".gdignore"):
		return found
	directory.list_dir_begin(true, true)
	var name := directory.get_next()
	while name != "":
		var path := folder.plus_file(name)
		found += list_files(path) if directory.current_is_dir() else [path]
		name = directory.get_next()
	return found


static func make_private_folder(path: String) -> bool:
	Directory.new().make_dir_recursive(path)
	return _set_mode(path, "700")


static func write_private_file(path: String, text: String) -> bool:
	var file := File.new()
	if file.open(path, File.WRITE) != OK:
		return false
	_set_mode(ProjectSettings.globalize_path(path), "600")
	file.store_string(text)
	file.close()
	return true


static func remove_file(path: String) -> void:
	Directory.new().remove(path)


static func log_path() -> String:
	var enabled = ProjectSettings.get_setting("logging/file_logging/enable_file_logging")
	return ProjectSettings.get_setting("logging/file_logging/log_path") if enabled else ""


static func status(peer: StreamPeerTCP) -> int:
	return peer.get_status()


## Returns the port, or 0.
static func listen_on_free_port(server: TCP_Server) -> int:
	# Godot 3 cannot tell which port the system chose. The global generator belongs to the game.
	var random := RandomNumberGenerator.new()
	random.seed = hash([OS.get_process_id(), OS.get_ticks_usec()])
	for _attempt in 50:
		var port := random.randi_range(20000, 32767)
		if server.listen(port, "127.0.0.1") == OK:
			return port
	return 0


static func disable_vsync() -> void:
	OS.vsync_enabled = false


static func size_headless_window(_tree: SceneTree) -> void:
	pass  # Godot 3's has the project's size.


## Has a node process after every other, paused or not.
static func process_last(node: Node) -> void:
	node.pause_mode = Node.PAUSE_MODE_PROCESS
	node.process_priority = 1 << 30


## As when Godot changes scene, it is the current one by the time of its _ready.
static func add_current_scene(tree: SceneTree, scene: Node) -> void:
	scene.connect("tree_entered", tree, "set_current_scene", [scene], Object.CONNECT_ONESHOT)
	tree.root.add_child(scene)


static func add_hidden_child(parent: Node, child: Node) -> void:
	parent.add_child(child)


static func is_engine_group(name: String) -> bool:
	return name.begins_with("_") or "_process" in name or name.begins_with("root_canvas")


static func connect_to(source: Object, signal_name: String, target: Object, method: String) -> void:
	if not source.is_connected(signal_name, target, method):
		source.connect(signal_name, target, method)


## Connects the signals of a node's script to what, outside [param root], they reach from another.
static func copy_connections(from: Node, to: Node, root: Node) -> void:
	for each in from.get_script().get_script_signal_list() if from.get_script() else []:
		for connection in from.get_signal_connection_list(each["name"]):
			var target = connection["target"]
			var is_inside: bool = target is Node and (target == root or root.is_a_parent_of(target))
			var method: String = connection["method"]
			if not is_inside and to.has_signal(each["name"]):
				if not to.is_connected(each["name"], target, method):
					to.connect(each["name"], target, method, connection["binds"], connection["flags"])


## Calls a node's method once the tree has next gone through its timers.
static func call_after_timers(
	node: Node, method: String, arguments: Array, _in_physics: bool
) -> void:
	node.get_tree().create_timer(0).connect("timeout", node, method, arguments)


## Drops the timers that would call the tree itself, such as its quit().
static func disconnect_timers(tree: SceneTree) -> void:
	for connection in tree.get_incoming_connections():
		if connection["source"] is SceneTreeTimer:
			connection["source"].disconnect("timeout", tree, connection["method_name"])


## Godot 3 does not tell whether a tween loops for ever, so this runs only a minute of it.
static func finish_tween(tween) -> void:
	tween.custom_step(60.0)


static func pressed_actions() -> Array:
	var pressed := []
	for action in InputMap.get_actions():
		if Input.is_action_pressed(action):
			pressed.append(action)
	return pressed


static func button_name(event: InputEvent) -> String:
	if event is InputEventKey:
		return "key %d %d" % [event.scancode, event.physical_scancode]
	return "%s %d %d" % [event.get_class(), event.device, event.button_index]


static func keep_window_alive() -> void:
	pass  # Godot 3 gives scripts no way to handle window events.


static func has_display() -> bool:
	return OS.get_name() != "Server"


static func line_material() -> Material:
	var material := SpatialMaterial.new()
	material.flags_unshaded = true
	material.vertex_color_is_srgb = true
	material.vertex_color_use_as_albedo = true
	return material


static func new_viewport(size: Vector2) -> Viewport:
	var viewport := Viewport.new()
	viewport.size = size
	viewport.hdr = false
	viewport.render_target_update_mode = Viewport.UPDATE_DISABLED
	return viewport


## Draws the viewport as the scene stands now.
static func photograph(viewport: Viewport) -> Image:
	if viewport.get_parent() != null:
		viewport.render_target_update_mode = Viewport.UPDATE_ONCE
	var tree := viewport.get_tree()
	tree.call_group_flags(SceneTree.GROUP_CALL_REALTIME, SENSOR_VIEWS, "hide")
	VisualServer.force_draw(false)
	tree.call_group_flags(SceneTree.GROUP_CALL_REALTIME, SENSOR_VIEWS, "show")
	var image := viewport.get_texture().get_data()
	image.convert(Image.FORMAT_RGB8)
	image.flip_y()
	return image


## What casts a sensor's rays, which in Godot 3 is only the bodies to ignore.
static func ray_caster(_sensor: Node, _old, ignored: Array) -> Array:
	return ignored


## A ray sensor's values. [param ends] are its rays' ends along its own axes.
static func cast_rays_3d(sensor: Spatial, place: Transform, ignored: Array, ends) -> PoolRealArray:
	return _cast_rays(sensor, sensor.get_world(), ignored, place.origin, place.xform(ends))


static func cast_rays_2d(sensor: Node2D, place: Transform2D, ignored: Array, ends) -> PoolRealArray:
	return _cast_rays(sensor, sensor.get_world_2d(), ignored, place.origin, place.xform(ends))


static func box_query_3d(size: Vector3, mask: int):
	var shape := BoxShape.new()
	shape.extents = size / 2
	return _with_shape(PhysicsShapeQueryParameters.new(), shape, "collision_mask", mask)


static func box_query_2d(size: Vector2, mask: int):
	var shape := RectangleShape2D.new()
	shape.extents = size / 2
	return _with_shape(Physics2DShapeQueryParameters.new(), shape, "collision_layer", mask)


# Godot 3 cannot set permissions itself. On Windows, a user's own folder is already private.
static func _set_mode(path: String, mode: String) -> bool:
	if OS.get_name() == "Windows":
		return true
	var process := OS.execute("chmod", [mode, path], false)  # One that blocks goes through a shell.
	while process > 0 and OS.is_process_running(process):
		OS.delay_msec(1)
	return process > 0


static func _with_shape(query, shape, mask_property: String, mask: int):
	query.set_shape(shape)
	query.set_meta("shape", shape)  # A query does not keep its shape alive.
	query.set(mask_property, mask)
	return query


static func _cast_rays(sensor: Node, world, ignored: Array, origin, ends) -> PoolRealArray:
	var space = world.direct_space_state
	var length: float = sensor.length
	var groups: Array = Array(sensor.groups)
	var mask: int = sensor.collision_mask
	var sees_areas: bool = sensor.sees_areas
	var values := []
	for end in ends:
		var hit: Dictionary = space.intersect_ray(origin, end, ignored, mask, true, sees_areas)
		values.append(1.0 - origin.distance_to(hit["position"]) / length if hit else 0.0)
		for group in groups:
			values.append(float(hit and hit["collider"] is Node and hit["collider"].is_in_group(group)))
	return PoolRealArray(values)
