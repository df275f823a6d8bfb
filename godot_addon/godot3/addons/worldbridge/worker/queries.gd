extends Reference
## Answers the requests that advance nothing: `configure`, `get_data` and `render`.

const _Advice = preload("../scene/advice.gd")
const _Compat = preload("../engine.gd")
const _Messages = preload("messages.gd")
const _Observer = preload("../scene/observer.gd")
const _ValueWriter = preload("value_writer.gd")
const _Wire = preload("wire.gd")

var _scene
var _writer = _ValueWriter.new()


func _init(scene) -> void:
	_scene = scene


func configure(given, check_only: bool) -> PoolByteArray:
	if not given is Dictionary:
		return _invalid("parameters are a mapping from name to value.")
	var wanted = _scene.parameters.complete(given, _scene.name)
	if wanted == null:
		return _invalid(_scene.parameters.problem)
	for world in _scene.worlds():
		if not world.has_method("check_parameters"):
			continue
		var problem = world.check_parameters(wanted.duplicate(true))
		if problem is String and problem != "":
			return _invalid("%s refuses its parameters: %s" % [_scene.name, problem])
	var needs_reset: bool = _scene.needs_rebuild(wanted)
	if not check_only:
		_scene.configure(wanted)
	return _Messages.configured(_writer.encode(wanted), needs_reset)


func get_data(keys: Array) -> PoolByteArray:
	if not _scene.is_in_tree():
		return _invalid("the scene is gone. Call reset first.")
	var found := _gather(keys)
	var data := {}
	for key in keys:
		if not found.has(key):
			var way_out := _Advice.suggest(key, data_keys())
			return _invalid("%s has no data '%s'. %s" % [_scene.name, key, way_out])
		if found[key].size() > 1:
			var text := "'%s' is filled by the world and by an agent. Ask for '%s' or '%s'."
			return _invalid(text % [key, _Observer.WORLD, _Observer.AGENT])
		data[key] = found[key][0]
	return _values(data, "get_data's result")


## The keys that the scene fills when it is asked for nothing in particular.
func data_keys() -> Array:
	var found := _gather([])
	var keys := []
	for key in found:
		if found[key].size() == 1:
			keys.append(key)
	return keys


func render(viewport) -> PoolByteArray:
	return _values(null if viewport == null else _Compat.photograph(viewport), "the picture")


# For each key, what the world and what the agents have under it.
func _gather(keys: Array) -> Dictionary:
	var registry = _scene.registry
	var request := []
	for key in keys:
		if key != _Observer.WORLD and key != _Observer.AGENT:
			request.append(key)
	var found := {}
	var observer = registry.arenas[0].observer
	var of_world := _by_key(observer, observer.world, _Observer.WORLD, request)
	for key in of_world:
		found[key] = [of_world[key]]
	var of_agents := {}
	for slot in registry.trained:
		var source = slot.source if slot.is_in_scene() else null
		var own := _by_key(registry.arenas[slot.arena].observer, source, _Observer.AGENT, request)
		for key in own:
			if registry.trained.size() == 1:
				of_agents[key] = own[key]
			else:
				of_agents[key] = of_agents.get(key, {})
				of_agents[key][slot.name] = own[key]
	for key in of_agents:
		found[key] = found.get(key, []) + [of_agents[key]]
	return found


static func _by_key(observer, node, part: String, request: Array) -> Dictionary:
	var data = observer.read(node, part, request)
	if data == null:
		return {}
	var content = _Observer.content(data)
	var by_key := {part: content}
	if content is Dictionary:
		for key in content:
			by_key[str(key)] = content[key]
	return by_key


func _values(value, what: String) -> PoolByteArray:
	var encoded = _writer.encode([value])
	if encoded == null:
		return _Messages.error(_Messages.Fault.WORLD, "%s cannot be sent: %s." % [what, _writer.problem])
	return _Wire.sized(6, encoded)


static func _invalid(message: String) -> PoolByteArray:
	return _Messages.error(_Messages.Fault.INVALID, message)
