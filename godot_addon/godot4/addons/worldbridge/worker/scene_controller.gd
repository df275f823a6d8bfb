extends RefCounted
## The scene under a trainer: builds it, applies the regime, and starts its episodes.

const _Advice = preload("../scene/advice.gd")
const _AgentRegistry = preload("../scene/agent_registry.gd")
const _AgentSlot = preload("../scene/agent_slot.gd")
const _Arena = preload("../scene/arena.gd")
const _Bodies = preload("../scene/bodies.gd")
const _Compat = preload("../engine.gd")
const _EngineState = preload("../scene/engine_state.gd")
const _InputActions = preload("../agent/input_actions.gd")
const _LocalDriver = preload("../scene/local_driver.gd")
const _Nodes = preload("../scene/nodes.gd")
const _Parameters = preload("../scene/parameters.gd")
const _ResetSequence = preload("../scene/reset_sequence.gd")
const _Schema = preload("../scene/schema.gd")
const _Template = preload("../scene/template.gd")
const _Ticker = preload("../scene/ticker.gd")

var name := ""
var tick_rate := Engine.physics_ticks_per_second
var repeat_action := 1
var registry: _AgentRegistry
var sequence: _ResetSequence
## Null while the trainer drives every agent.
var driver: _LocalDriver
var parameters: _Parameters
## The regime that was asked for last.
var regime := {}
## The next reset must build the scene again.
var is_spent := true

var _tree: SceneTree
var _state: _EngineState
var _ticker: _Ticker
var _scene_path := ""
var _packed: PackedScene
var _observe: Variant = null
var _scene: Variant = null
## The regime that the scene runs with.
var _running := {}
var _world_paths := []
## One for each arena, if there are several.
var _templates := []
var _has_only_autoloads := false


## [param observe] replaces the scene's own, unless it is null.
func _init(state: _EngineState, ticker: _Ticker, scene_path: String, observe: Variant) -> void:
	_state = state
	_ticker = ticker
	_tree = state.get_tree()
	_scene_path = scene_path
	_observe = observe
	name = scene_path.get_file().get_basename()
	registry = _AgentRegistry.new(_tree, true)
	sequence = _ResetSequence.new(state)


## Starts on the first episode. Returns a problem.
func load_scene() -> String:
	if _scene_path == "":
		return "the project has no main scene. Name one with %s." % _scene_setting()
	if not ResourceLoader.exists(_scene_path):
		return "the project has no scene %s." % _scene_path
	_packed = load(_scene_path) as PackedScene
	if _packed == null:
		return "Godot could not load %s as a scene." % _scene_path
	name = _packed.resource_path.get_file().get_basename()
	_has_only_autoloads = _Nodes.environments(_tree.root).is_empty()
	if _has_only_autoloads:
		_state.time_scale_before = Engine.time_scale
	_state.remember_lasting_nodes()
	sequence.start(self, 0, null)
	return ""


## Call once in each tick until the reset is done. Returns a problem.
func continue_reset() -> String:
	var problem := sequence.tick(self)
	if problem != "" or sequence.phase != _ResetSequence.Phase.DONE:
		return problem
	for slot: _AgentSlot in registry.slots:
		if slot.reward_sources != null:
			slot.reward_sources.begin()
	return registry.register_new_agents() if registry.is_in_tree() else _left_at_once()


## Whether the game is still there.
func is_in_tree() -> bool:
	return _Nodes.is_in_tree(_scene) and (registry.arenas.size() > 1 or registry.is_in_tree())


func is_resetting() -> bool:
	return sequence.phase != _ResetSequence.Phase.DONE


## Finds each agent's observation space, once the first reset is done. Returns a problem.
func find_spaces() -> String:
	if registry.trained.is_empty():
		return "%s has no RLAgent whose control is Trainer." % _scene_path
	for arena: _Arena in registry.arenas:
		arena.look()
	for slot: _AgentSlot in registry.trained:
		var observer: RefCounted = registry.arenas[slot.arena].observer
		slot.last_observation = observer.observe(slot)
		if slot.last_observation == null:
			return observer.problem
	registry.is_closed = true
	return ""


func worlds() -> Array:
	var found := []
	for arena: _Arena in registry.arenas:
		if is_instance_valid(arena.observer.world):
			found.append(arena.observer.world)
	return found


func needs_rebuild(wanted: Dictionary) -> bool:
	return not parameters.is_applied_in_place and var_to_bytes(wanted) != var_to_bytes(_running)


func configure(wanted: Dictionary) -> void:
	regime = wanted
	if parameters.is_applied_in_place:
		for world: Node in worlds():
			world.configure(wanted.duplicate(true))
		_running = wanted


func needs_build() -> bool:
	return is_spent or needs_rebuild(regime) or registry.needs_rebuild()


## With the scene go any that the game changed to, and whatever it added beside itself.
func free_scene() -> void:
	is_spent = true
	if _has_only_autoloads:  # What they added with a deferred call has arrived by now.
		_state.remember_lasting_nodes()
		_has_only_autoloads = false
	if is_instance_valid(_scene):
		_scene.free()
	_state.free_episode_nodes()


## Makes a new instance of the whole scene, after [method free_scene]. Returns a problem.
func build() -> String:
	var scene := _packed.instantiate()
	if scene == null:
		return "Godot could not make an instance of %s." % _scene_path
	_Bodies.copy_shapes(scene)
	var preset := []
	for path: NodePath in _world_paths:
		if not parameters.is_applied_in_place and scene.has_node(path):
			preset.append(scene.get_node(path))
			_Parameters.assign(preset[-1], regime)
	var templates := {}
	var placed := [] if registry.arenas.size() == 1 else _environments_in(scene)
	for environment: Node in placed if placed.size() > 1 else []:
		templates[environment] = _Template.new(environment)
	_add_scene(scene)
	var problem := _adopt(_environments_in(scene)) if _Nodes.is_in_tree(scene) else _left_at_once()
	for world: Node in preset:
		problem = problem if problem != "" else parameters.check_kept(world, regime)
	if problem != "":
		return problem
	_templates.clear()
	for arena: _Arena in registry.arenas:
		_templates.append(templates.get(arena.environment))
	_apply_regime()
	_ticker.set_late(registry.presses_input)
	is_spent = false
	return ""


func begin_episode(arguments: Variant) -> String:
	var problem := registry.register_new_agents() if registry.is_in_tree() else _left_at_once()
	if problem != "":
		return problem
	for arena: _Arena in registry.arenas:
		arena.begin_episode(arguments, 0)
		if not registry.is_in_tree():
			return _left_at_once()
		registry.finish_teleports(arena)
	repeat_action = registry.arenas[0].environment.repeat_action
	if driver == null and registry.slots.size() > registry.trained.size():
		driver = _LocalDriver.new(registry)
	if driver != null:
		driver.begin_episode()
	return ""


## The arenas that must be built again before these agents can start again.
func used_up_arenas(slots: Array) -> Array:
	var by_arena := _by_arena(slots)
	var found := []
	for index: int in by_arena:
		if _is_whole(index, by_arena[index]) and _is_used_up(registry.arenas[index], by_arena[index]):
			found.append(index)
	return found


## Makes a new instance of one arena. Returns a problem.
func rebuild_arena(index: int) -> String:
	var template: _Template = _templates[index]
	if not registry.arenas[index].is_in_tree():
		return "the game has freed a whole arena, so that it cannot start again. Use end_episode()."
	if template == null or not template.has_file:
		var text := "the arena %s must be built again, but has no scene file. Use Save Branch as "
		text += "Scene on it, or give it a reset."
		return text % registry.arenas[index].scope.get_path()
	template.free_scene()
	var environment := template.next_environment()
	template.add_next()
	if _observe != null:
		environment.observe = PackedStringArray(_observe)
	var problem := registry.adopt_arena(index, environment)
	if problem == "" and parameters.is_applied_in_place and environment.world != null:
		environment.world.configure(regime.duplicate(true))
	return problem


## Starts some agents again, and each arena whose agents are all among them. Returns a problem.
func restart(slots: Array, arguments: Variant, step: int) -> String:
	var by_arena := _by_arena(slots)
	for slot: _AgentSlot in slots:
		if is_instance_valid(slot.actor) and slot.actor is _InputActions:
			slot.actor.release()
	for index: int in by_arena:
		var arena: _Arena = registry.arenas[index]
		if _is_whole(index, by_arena[index]):
			arena.begin_episode(arguments, step)
		else:
			for slot: _AgentSlot in by_arena[index]:
				if not slot.is_in_scene():
					return "%s cannot start again: the game has freed it." % slot.name
				arena.restart(slot, arguments, step)
		if not arena.is_in_tree():
			return _left_at_once()
		registry.finish_teleports(arena)
	return ""


## Gives the game back to its player.
func leave() -> void:
	sequence.cancel()
	_state.release_input(true)
	Engine.time_scale = _state.time_scale_before
	if _packed != null:
		free_scene()
		_add_scene(_packed.instantiate())


func _adopt(environments: Array) -> String:
	if environments.is_empty():
		var text := "%s has no RLEnvironment. Add one, or name another scene with %s."
		return text % [_scene_path, _scene_setting()]
	for environment: Node in environments if _observe != null else []:
		environment.observe = PackedStringArray(_observe)
	var problem := registry.adopt(environments, _scene)
	if problem == "" and parameters == null and registry.arenas[0].observer.schema != null:
		return _Schema.check(registry.arenas[0].observer.schema)
	return problem


func _apply_regime() -> void:
	if parameters == null:
		parameters = _Parameters.new(worlds().front() if worlds() else null)
		regime = parameters.starting
		for world: Node in worlds():
			_world_paths.append(_scene.get_path_to(world))
	elif not parameters.is_applied_in_place:
		for world: Node in worlds():
			_Parameters.assign(world, regime)
	configure(regime)
	_running = regime


static func _by_arena(slots: Array) -> Dictionary:
	var by_arena := {}
	for slot: _AgentSlot in slots:
		by_arena[slot.arena] = by_arena.get(slot.arena, []) + [slot]
	return by_arena


func _is_whole(arena: int, slots: Array) -> bool:
	return registry.arenas.size() > 1 and slots.size() == registry.trained_in(arena).size()


static func _is_used_up(arena: _Arena, slots: Array) -> bool:
	for slot: _AgentSlot in slots:
		if not slot.is_in_scene():
			return true
	return arena.rebuilds


# One that holds other environments is no arena itself.
static func _environments_in(scene: Node) -> Array:
	var found := []
	for environment: Node in _Nodes.environments(scene):
		if found and found[-1].is_ancestor_of(environment):
			found.pop_back()
		found.append(environment)
	return found


# In new physics worlds: an old one remembers the order of its bodies, which changes the results.
func _add_scene(scene: Node) -> void:
	_tree.paused = false
	var root: Viewport = _tree.root
	# The viewport still uses the old worlds while it lets go of them.
	var old_worlds := [root.find_world_3d(), root.world_2d]
	var new_world := World3D.new()
	new_world.fallback_environment = old_worlds[0].fallback_environment
	root.world_3d = new_world
	root.world_2d = World2D.new()
	root.canvas_transform = Transform2D()
	_scene = scene
	_Compat.add_current_scene(_tree, scene)


func _left_at_once() -> String:
	var text := "%s freed its RLEnvironment or changed to another scene as it started. Name the "
	return (text + "scene that is played with %s.") % [_scene_path, _scene_setting()]


static func _scene_setting() -> String:
	return _Advice.setting("scene", "res://NAME.tscn")
