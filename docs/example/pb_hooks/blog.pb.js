/// <reference path="../pb_data/types.d.ts" />

routerAdd(
  "POST",
  "/api/blog/posts/{id}/publish",
  /** @param {core.RequestEvent} event */
  (event) => {
    const post = event.app.findRecordById("posts", event.request?.pathValue("id") ?? "");
    if (post.getString("published") !== "") {
      throw new BadRequestError("That post is already published.");
    }
    post.set("published", new DateTime());
    event.app.save(post);
    event.json(200, post);
  },
  $apis.requireSuperuserAuth(),
);
