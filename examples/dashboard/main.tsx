import { OpenClawProvider } from "@openclaw/sdk/react";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App.js";

declare const GATEWAY: { url: string; token?: string; password?: string };

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <OpenClawProvider options={{ ...GATEWAY, appName: "SDK dashboard" }}>
      <App />
    </OpenClawProvider>
  </StrictMode>,
);
