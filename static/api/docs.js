SwaggerUIBundle({
  dom_id: "#docs",
  spec: JSON.parse(document.getElementById("schema").textContent),
  deepLinking: true,
  validatorUrl: null, // The default is another site.
});
